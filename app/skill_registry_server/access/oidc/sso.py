"""Turns the provider's tokens into principals. A token seen before costs a hash and two look-ups."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from skill_registry_server.access.oidc.claims import Person, read_person
from skill_registry_server.access.oidc.enrolment import enrol, find_identity, has_newer_groups, no_role
from skill_registry_server.access.oidc.provider import KEY_SECONDS, Provider
from skill_registry_server.access.principal import Principal
from skill_registry_server.access.tokens import hash_token
from skill_registry_server.core.errors import Unauthenticated
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import Database
from skill_registry_server.db.tables.sign_in import IdentityRow
from skill_registry_server.outbound.client import HttpClient

_MAX_REMEMBERED = 20_000


class _Verified(NamedTuple):
    person: Person
    until: float


class _Known(NamedTuple):
    identity: IdentityRow
    principal: Principal


class SingleSignOn:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        outbound: HttpClient,
        principals: Mapping[str, Principal],
        wait_for_workers: Callable[[], Awaitable[object]],
    ) -> None:
        self.provider = Provider(settings, outbound, db.clock)
        self._settings = settings
        self._db = db
        self._principals = principals
        self._wait_for_workers = wait_for_workers
        self._verified: dict[str, _Verified] = {}
        self._known: dict[str, _Known] = {}
        public_url = (settings.public_url or "").rstrip("/")
        resources = [public_url, f"{public_url}/", f"{public_url}/mcp"] if public_url else []
        self._audiences = settings.oidc_audience or [settings.oidc_client_id or "", *resources]

    async def authenticate(self, token: str) -> Principal:
        now, digest = self._db.clock.time(), hash_token(token)
        verified = self._verified.get(digest)
        if verified is None or verified.until <= now:
            claims = await self.provider.verify(token, self._audiences)
            verified = _Verified(
                read_person(self._settings, claims, now), min(claims["exp"], now + KEY_SECONDS)
            )
            _remember(self._verified, digest, verified)
        return await self._principal(verified.person)

    async def principal_for(self, claims: dict[str, Any]) -> Principal:
        return await self._principal(read_person(self._settings, claims, self._db.clock.time()))

    async def _principal(self, person: Person) -> Principal:
        known = self._known.get(person.subject)
        if known is None or self._is_outdated(known, person):
            known = await self._look_up(person)
            _remember(self._known, person.subject, known)
        if known.identity.follows_groups and not person.roles:
            raise no_role(person)
        return known.principal

    def _is_outdated(self, known: _Known, person: Person) -> bool:
        identity, principal = known
        # Any change to a principal, its identities included, puts a new object in the directory.
        if self._principals.get(principal.name) is not principal:
            return True
        differs = person.roles != principal.roles or person.teams != principal.teams
        return differs and has_newer_groups(person, identity)

    async def _look_up(self, person: Person) -> _Known:
        """Only a first sign-in, or a change of groups, takes the lock for changes."""
        identity = await find_identity(self._db, person)
        if identity is None and not person.roles:
            raise no_role(person)
        principal = self._principals.get(identity.principal) if identity else None
        if not (identity and principal) or self._is_outdated(_Known(identity, principal), person):
            name = await enrol(self._db, person)
            await self._wait_for_workers()
            principal = self._principals.get(name)
        # Read after the principal was taken, so that any later unlinking makes that one outdated.
        identity = await find_identity(self._db, person)
        if identity is None or principal is None or identity.principal != principal.name:
            raise Unauthenticated("This identity has just been unlinked.")
        return _Known(identity, principal)


def _remember(cache: dict[str, Any], key: str, value: object) -> None:
    if len(cache) >= _MAX_REMEMBERED:
        cache.clear()
    cache[key] = value
