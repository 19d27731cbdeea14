"""The skills that one search chooses among, and its results."""

from typing import TYPE_CHECKING, Any, NamedTuple

from skill_registry_server.catalog.listing import ListFilter
from skill_registry_server.catalog.permission import Access

if TYPE_CHECKING:
    from skill_registry_server.search.engine.candidates import CandidateSet


class SearchScope:
    """A caller's skills under one filter. It is cached until the caller's view changes."""

    def __init__(self, offered: dict[str, Access], filters: ListFilter) -> None:
        # `Indexer` applies the filters on its own thread: for a large view, that would block the event loop.
        self.unfiltered = offered.copy()
        self.filters = filters
        self.skills: dict[str, Access] = {}
        self.core: list[Access] = []
        self.candidates: CandidateSet | None = None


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
