"""The skills that one search chooses among, and its results."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

from skill_registry_server.catalog.listing import ListFilter
from skill_registry_server.catalog.offers import IS_CORE
from skill_registry_server.catalog.permission import Access
from skill_registry_server.catalog.views import View

if TYPE_CHECKING:
    from skill_registry_server.search.engine.candidates import CandidateSet


class SearchScope:
    """A caller's skills under one filter."""

    def __init__(self, skills: View) -> None:
        self.skills = skills
        self.core = list(skills.only(skills.table.having(IS_CORE)).by_key().values())
        self.candidates: CandidateSet | None = None
        """`Indexer` fills this in on its own thread."""

    @classmethod
    def of(cls, view: View, filters: ListFilter) -> Self:
        skills = filters.listed(view)
        # Its candidates take a multiplier for each version in the index.
        scope: Self = skills.recall("search") or skills.remember(
            "search", cls(skills), 4 * len(view.table.offers)
        )
        return scope


class Hit(NamedTuple):
    access: Access
    score: float
    explanation: dict[str, Any] | None = None

    @property
    def key(self) -> str:
        return self.access.release.skill.key

    @property
    def summary(self) -> dict[str, Any]:
        release = self.access.release
        return {"id": release.skill.id, "version": release.version, "score": self.score}
