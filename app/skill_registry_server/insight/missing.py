"""Groups the searches that found nothing, to show which skills the library lacks."""

import asyncio
from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import Field

from skill_registry_server.access.principal import Principal, Role
from skill_registry_server.core.model import Model
from skill_registry_server.db.database import Database
from skill_registry_server.db.paging import Page
from skill_registry_server.db.tables.search import DecisionRow
from skill_registry_server.search.service import SearchService

_SEARCHES_READ = 5000
_WORDS_READ = 40
_LIKENESS = 0.5
_EXAMPLES = 5


class MissingQuery(Model):
    min_searches: int = Field(default=2, ge=1)
    limit: int = Field(default=50, ge=1, le=500)


class MissingSkill(Model):
    request: str = Field(description="The most typical of the group.")
    searches: int
    callers: int
    last_at: datetime
    examples: list[str]


class Miss(NamedTuple):
    text: str
    caller: str
    at: datetime


async def missing_skills(
    search: SearchService, db: Database, actor: Principal, wanted: MissingQuery
) -> Page[MissingSkill]:
    """No team owns a search that found nothing, so only ops see other callers'."""
    text = sa.func.coalesce(DecisionRow.intent, DecisionRow.query)
    query = sa.select(text, DecisionRow.caller, DecisionRow.at).where(
        DecisionRow.choice.is_(None), text != ""
    )
    if not actor.has(Role.OPS):
        query = query.where(DecisionRow.caller == actor.name)
    await search.decisions.flush()
    async with db.read() as session:
        rows = await session.execute(query.order_by(DecisionRow.id.desc()).limit(_SEARCHES_READ))
    groups = await asyncio.to_thread(cluster, [Miss(*row) for row in rows])
    return Page[MissingSkill](
        items=[each for each in groups if each.searches >= wanted.min_searches][: wanted.limit]
    )


def cluster(misses: list[Miss]) -> list[MissingSkill]:
    """The most typical requests lead, and each other joins the leader with which it shares the most words."""
    from skill_registry_server.search.engine.text import terms

    alike: dict[frozenset[str], list[Miss]] = defaultdict(list)
    for miss in misses:
        said = [word for word in terms(miss.text).words if not word.isdigit()][:_WORDS_READ]
        alike[frozenset(said or [miss.text])].append(miss)
    frequency = Counter(word for words, same in alike.items() for word in words for _ in same)

    def typicality(words: frozenset[str]) -> tuple[int, float]:
        return len(alike[words]), sum(frequency[word] for word in words) / len(words)

    groups: dict[frozenset[str], list[Miss]] = {}
    leaders_with: dict[str, list[frozenset[str]]] = defaultdict(list)
    for words in sorted(alike, key=typicality, reverse=True):
        shared = Counter(leader for word in sorted(words) for leader in leaders_with[word][:100])
        likeness = {leader: 2 * count / (len(leader) + len(words)) for leader, count in shared.items()}
        nearest = max(likeness, key=likeness.__getitem__, default=words)
        if likeness.get(nearest, 0) >= _LIKENESS:
            groups[nearest] += alike[words]
        else:
            groups[words] = list(alike[words])
            for word in words:
                leaders_with[word].append(words)
    return [
        MissingSkill(
            request=group[0].text,
            searches=len(group),
            callers=len({miss.caller for miss in group}),
            last_at=max(miss.at for miss in group),
            examples=list(dict.fromkeys(miss.text for miss in group))[:_EXAMPLES],
        )
        for group in sorted(groups.values(), key=len, reverse=True)
    ]
