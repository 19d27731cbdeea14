"""The skills that one search chooses among, and those that it picks."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from app.catalog.permission import Access

if TYPE_CHECKING:
    from app.routing.engine.selection import Selection


class Offer:
    """What a view offers under one filter. It is kept until the view changes."""

    def __init__(self, offered: Iterable[Access]) -> None:
        self.skills = {access.release.skill.key: access for access in offered}
        core = [key for key, access in self.skills.items() if access.release.manifest.tier == "core"]
        self.core = [self.skills[key] for key in sorted(core)]
        self.rows: Selection | None = None
        """Filled in by the first search, on the engine's thread."""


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
