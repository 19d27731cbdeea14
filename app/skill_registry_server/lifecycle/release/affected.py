"""Who would notice if a skill stopped."""

from skill_registry_server.access.principal import Principal
from skill_registry_server.access.visibility import HIDDEN
from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.permission import Access, decide
from skill_registry_server.core.model import Model
from skill_registry_server.skills.lookup import can_see_release


class Affected(Model):
    agents: list[str]
    dependents: list[str]


def affected_by(catalog: Catalog, actor: Principal, key: str) -> Affected:
    """Who loses something if the skill stops: its own agents, the skills above it, and theirs."""
    skills = catalog.skills
    keys, waiting = {key}, [key]
    dependents: set[str] = set()
    for needed in waiting:
        for release in skills.dependents(needed):
            dependents.add(release.skill.id if can_see_release(actor, release) else HIDDEN)
            if release.skill.key not in keys:
                keys.add(release.skill.key)
                waiting.append(release.skill.key)
    # Many agents share their grants, and a skill may have thousands above it.
    named: dict[str, set[str]] = {}
    agents = []
    for name, principal in sorted(catalog.directory.principals.items()):
        grants = principal.grants
        if grants.signature not in named:
            named[grants.signature] = keys.intersection(grants.named_among(keys))
        answers = (decide(skills, principal, each, None, None) for each in named[grants.signature])
        if any(isinstance(answer, Access) for answer in answers):
            agents.append(name)
    return Affected(agents=agents, dependents=sorted(dependents))
