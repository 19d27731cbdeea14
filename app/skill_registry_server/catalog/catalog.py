"""Everything that list, search and invoke need, in memory."""

import asyncio
from contextlib import suppress
from typing import Any

from skill_registry_server.access.principal import Principal
from skill_registry_server.catalog.directory import Directory
from skill_registry_server.catalog.permission import Access, Denial, decide
from skill_registry_server.catalog.skills import Skills
from skill_registry_server.catalog.views import View, Views
from skill_registry_server.core.clock import Clock
from skill_registry_server.core.time_slices import TimeSlices
from skill_registry_server.manifest.fields import skill_key


class Catalog:
    def __init__(self, clock: Clock) -> None:
        self.skills = Skills()
        self.directory = Directory(clock)
        self.revision = 0
        self.changes = 0
        """Grows whenever a view may have changed."""
        self.clock = clock
        self.turns = TimeSlices()
        self.views = Views(self.skills, clock, self.turns)
        self._changed = asyncio.Event()
        self.skills.listeners.append(lambda _: self.notify_changed())

    def access(
        self,
        principal: Principal,
        skill_id: str,
        versions: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> Access | Denial:
        """Whether the principal may use one skill, given the context that it claims."""
        return decide(self.skills, principal, skill_key(skill_id), versions, principal.context(context))

    def view(self, principal: Principal, context: dict[str, Any] | None = None) -> View:
        """What `access` decides, for all skills at once."""
        return self.views.get(principal, principal.context(context))

    async def view_in_turn(self, principal: Principal, context: dict[str, Any] | None = None) -> View:
        """As `view`, for requests that come in crowds: other callers are served while it is worked out."""
        await self.views.prepare(principal)
        return self.view(principal, context)

    def users(self, key: str) -> dict[str, Access]:
        """Everyone whose grants give them a version of this skill, in some context."""
        decisions = {
            name: decide(self.skills, principal, key, None, None)
            for name, principal in sorted(self.directory.principals.items())
        }
        return {name: decision for name, decision in decisions.items() if isinstance(decision, Access)}

    def notify_changed(self) -> None:
        self.changes += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def next_change(self, seconds: float) -> None:
        """Wait until a view may have changed, or for `seconds` at most."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
