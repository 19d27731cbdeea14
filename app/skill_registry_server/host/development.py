"""The development mode: unsigned calls from this machine run the folder as it is now."""

import asyncio
import os
from pathlib import Path

from aiohttp import web

from skill_registry.bundles.paths import is_ignored
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.host.local import LocalSkill, Unreadable, read_local
from skill_registry_server.host.outcomes import CallFailed, CallOutcome
from skill_registry_server.host.pool import RunnerPool
from skill_registry_server.host.runner import Code
from skill_registry_server.manifest.fields import Level, skill_key
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.validation.arguments import ArgumentChecker

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class DevelopmentHost:
    def __init__(self, pool: RunnerPool, folder: Path) -> None:
        self.pool, self.folder = pool, folder
        self._mtimes: dict[tuple[str, str], int] | None = None
        self._skills: list[LocalSkill | Unreadable] = []
        self._lock = asyncio.Lock()

    async def handle(self, request: web.BaseRequest, body: bytes) -> CallOutcome:
        # A web page can post to localhost too, but only by sending its origin.
        if "Origin" in request.headers:
            raise CallFailed("bad_signature", "A development host takes no calls from web pages.")
        skill = await self._find(request.headers.get("Skill-Id") or request.path.strip("/"))
        context = request.headers.get("Skill-Context", "{}").encode(errors="replace")
        json_object(context, "Skill-Context")
        writes = skill.manifest.permission_level is not Level.READ
        checked = ArgumentChecker(skill.manifest.parameters, writes=writes).check(
            json_object(body or b"{}", "The body")
        )
        if checked.errors:
            raise CallFailed("bad_request", "; ".join(map(str, checked.errors)))
        code = Code(skill.manifest, skill.files)
        arguments = jsontext.encode(checked.arguments)
        return await self.pool.call(source_hash(skill.manifest), code, arguments, context)

    async def _find(self, skill_id: str) -> LocalSkill:
        async with self._lock:
            await asyncio.to_thread(self._refresh)
        skills = [each for each in self._skills if isinstance(each, LocalSkill) and each.manifest.entry]
        for skill in skills:
            if skill.manifest.key == skill_key(skill_id):
                return skill
        problems = [f"{each.label}: {each.problem}" for each in self._skills if isinstance(each, Unreadable)]
        paths = ", ".join(f"/{skill.manifest.id}" for skill in skills) or "none"
        message = " ".join([f"No skill {skill_id!r}. The paths are: {paths}.", *problems])
        raise CallFailed("not_hosted", message)

    def _refresh(self) -> None:
        mtimes: dict[tuple[str, str], int] = {}
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [] if "pyvenv.cfg" in names else [name for name in folders if not is_ignored(name)]
            mtimes |= {(parent, name): Path(parent, name).lstat().st_mtime_ns for name in names}
        if mtimes != self._mtimes:
            self._mtimes, self._skills = mtimes, read_local(self.folder)


def json_object(text: bytes, name: str) -> dict[str, object]:
    try:
        if isinstance(value := jsontext.parse(text, max_depth=64), dict):
            return value
    except (ValueError, TooLarge):
        pass
    raise CallFailed("bad_request", f"{name} must be a JSON object.")
