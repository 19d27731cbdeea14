"""The normal mode: signed calls run the stored bundle of a reviewed version, and nothing else does."""

import asyncio
from collections.abc import Collection
from pathlib import Path

from aiohttp import web

from skill_registry.bundles.archives import unpack
from skill_registry.bundles.paths import BundleError
from skill_registry.connection import Connection, route
from skill_registry.errors import Problem, RegistryError
from skill_registry_server.core import jsontext
from skill_registry_server.core.settings import MIB
from skill_registry_server.host.local import hosted_keys
from skill_registry_server.host.outcomes import CallFailed, CallOutcome
from skill_registry_server.host.pool import RunnerPool
from skill_registry_server.host.runner import Code
from skill_registry_server.host.signatures import SignedCall, Verifier
from skill_registry_server.manifest.fields import Level, skill_key
from skill_registry_server.manifest.hashing import source_hash
from skill_registry_server.manifest.stored_manifest import load_manifest

# An approved version is called when its owner or a reviewer makes a trial call.
_REVIEWED = ("approved", "published", "deprecated")
_FETCH_SECONDS = 30


class ReviewedHost:
    def __init__(
        self, pool: RunnerPool, api: Connection, secret: str, teams: Collection[str], folder: Path | None
    ) -> None:
        self.pool, self.api, self.teams, self.folder = pool, api, teams, folder
        self.verifier = Verifier(secret)
        self.keys = hosted_keys(folder) if folder else set()
        self._fetches: dict[str, asyncio.Task[Code]] = {}

    async def handle(self, request: web.BaseRequest, body: bytes) -> CallOutcome:
        call = self.verifier.verify(request.headers, body)
        code = self.pool.code(call.source_hash) or await self._fetch_once(call)
        if code.manifest.permission_level is not Level.READ:
            self.verifier.reject_replay(call)
        return await self.pool.call(call.source_hash, code, body or b"{}", call.context.encode() or b"{}")

    async def _fetch_once(self, call: SignedCall) -> Code:
        if call.source_hash not in self._fetches:
            task = self._fetches[call.source_hash] = asyncio.create_task(asyncio.to_thread(self._fetch, call))
            task.add_done_callback(lambda _: self._fetches.pop(call.source_hash))
        return await asyncio.shield(self._fetches[call.source_hash])

    def _fetch(self, call: SignedCall) -> Code:
        name = f"{call.skill} {call.version}"
        if self.folder and skill_key(call.skill) not in self.keys:
            self.keys = hosted_keys(self.folder)
            if skill_key(call.skill) not in self.keys:
                raise CallFailed("not_hosted", f"The host's folder has no skill {call.skill}.")
        path = route("skills", call.skill, "versions", call.version)
        try:
            record = self.api.request("GET", path, timeout=_FETCH_SECONDS)
            if record["owner"] not in self.teams:
                raise CallFailed(
                    "not_hosted", f"{name} belongs to {record['owner']}, which this host does not serve."
                )
            manifest = load_manifest(record["manifest"], call.skill, call.version)
            if manifest.unsupported:
                raise CallFailed("not_hosted", f"The host cannot run {name}: {manifest.unsupported.reason}.")
            if record["status"] not in _REVIEWED or source_hash(manifest) != call.source_hash:
                raise CallFailed("not_reviewed", f"No reviewed {name} has the hash {call.source_hash}.")
            if not (manifest.entry and manifest.entry.script in manifest.files):
                raise CallFailed("not_hosted", f"{name} has no `entry` among its files. Register its folder.")
            archive = self.api.send("GET", path + "/bundle", timeout=_FETCH_SECONDS).content
            files = unpack(archive, max_files=len(manifest.files), max_bytes=256 * MIB)
        except (RegistryError, BundleError) as error:
            is_unknown = isinstance(error, Problem) and error.status == 404
            code = "not_hosted" if is_unknown else "unavailable"
            raise CallFailed(code, f"The host could not fetch {name}: {error}") from None
        if {path: jsontext.digest_bytes(content) for path, content in files.items()} != manifest.files:
            raise CallFailed("not_reviewed", f"The files of {name} are not those that were reviewed.")
        return Code(manifest, files)
