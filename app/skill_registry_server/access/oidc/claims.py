"""What a verified token says of a person. Pure."""

import re
from typing import Any, NamedTuple

from skill_registry_server.access.principal import Role
from skill_registry_server.core.errors import Unauthenticated
from skill_registry_server.core.settings import Settings


class Person(NamedTuple):
    issuer: str
    subject: str
    name: str
    """A name for a new principal. It never identifies anyone."""
    teams: frozenset[str]
    roles: frozenset[Role]
    issued_at: float


def read_person(settings: Settings, claims: dict[str, Any], now: float) -> Person:
    subject = claims["sub"]
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        raise Unauthenticated("The JWT's `sub` must be text of 255 characters at most.")
    mapped = [
        settings.oidc_groups[group] for group in _groups(settings, claims) if group in settings.oidc_groups
    ]
    wanted = str(claims.get("preferred_username") or claims.get("email") or subject)
    return Person(
        issuer=claims["iss"],
        subject=subject,
        name=re.sub(r"[^\w.@+-]+", "-", wanted)[:100].strip(".@+-") or "person",
        teams=frozenset(team for group in mapped for team in group.teams),
        roles=frozenset(Role(role) for group in mapped for role in group.roles),
        issued_at=claims.get("iat", now),
    )


def _groups(settings: Settings, claims: dict[str, Any]) -> list[str]:
    """The claim's name may be a path, such as `realm_access.roles`."""
    name = settings.oidc_groups_claim
    found: Any = claims
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return [group for group in (found if isinstance(found, list) else [found]) if isinstance(group, str)]
