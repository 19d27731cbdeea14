"""The skills that one search chooses among, and those that it picks."""

from typing import TYPE_CHECKING, Any, NamedTuple

from skill_registry_server.catalog.listing import ListFilter as Filters
from skill_registry_server.catalog.permission import Access
from skill_registry_server.catalog.views import View

if TYPE_CHECKING:
    from skill_registry_server.search.engine.selection import CandidateSet


class SearchScope:
    """What a view offers under one filter. It is kept until the view changes."""

    def __init__(self, view: View, filters: Filters) -> None:
        # The rest is left to the engine's thread: for a large view, it would hold up calls.
        self.unfiltered = view.offered.copy()
        self.filters = filters
        self.skills: dict[str, Access] = {}
        self.core: list[Access] = []
        self.rows: CandidateSet | None = None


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
