"""What a first start needs: a secret key, and an admin with a token."""

import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from skill_registry_server.access.keys import Keys
from skill_registry_server.access.principal import Role
from skill_registry_server.access.principals import ADMIN, NewPrincipal, add_principal
from skill_registry_server.access.tokens import hash_token, new_token
from skill_registry_server.core.errors import StartupError
from skill_registry_server.core.settings import Settings
from skill_registry_server.db.database import SYSTEM, Change, Database
from skill_registry_server.db.tables.access import PrincipalRow, TokenRow
from skill_registry_server.db.tables.fleet import RegistryRow

ADMIN_TOKEN_FILE = "admin-token"
SECRET_KEY_FILE = "secret-key"
_TOKEN_ID = "settings"


def _saved(path: Path, make: Callable[[], str]) -> str:
    """Reads a file that only its owner can read, making it first if need be."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(make() + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            # A link appears whole, and never replaces what another process saved meanwhile.
            os.link(draft.name, path)
    return path.read_text().strip()


def load_keys(settings: Settings) -> Keys:
    if settings.secret_key:
        return Keys(settings.secret_key.get_secret_value())
    return Keys(_saved(settings.data_dir / SECRET_KEY_FILE, lambda: secrets.token_urlsafe(48)))


def existing_keys(settings: Settings) -> Keys | None:
    """Like `load_keys`, but makes none."""
    return (
        load_keys(settings) if settings.secret_key or (settings.data_dir / SECRET_KEY_FILE).exists() else None
    )


async def bootstrap(db: Database, settings: Settings, keys: Keys) -> None:
    async with db.change(SYSTEM) as change:
        registry = await change.session.get_one(RegistryRow, 1)
        if registry.key_check is None:
            registry.key_check = keys.check
            change.record("registry.created", "registry")
        elif registry.key_check != keys.check:
            raise StartupError(
                "The secret key is not the one that this database was set up with. "
                "Give every replica the same SKILL_REGISTRY_SECRET_KEY."
            )
        if await change.session.get(PrincipalRow, ADMIN) is None:
            await add_principal(change, NewPrincipal(name=ADMIN, teams=[ADMIN], roles=[Role.ADMIN]))
        await _install_admin_token(change, settings)


async def _install_admin_token(change: Change, settings: Settings) -> None:
    """A new value in the settings replaces the old one. A value that was revoked stays revoked."""
    row = await change.session.get(TokenRow, _TOKEN_ID)
    if settings.admin_token:
        token = settings.admin_token.get_secret_value()
    elif row is None:
        token = _saved(settings.data_dir / ADMIN_TOKEN_FILE, new_token)
    else:
        return
    if await change.session.scalar(sa.select(TokenRow.id).where(TokenRow.hash == hash_token(token))):
        return
    await change.session.merge(
        TokenRow(
            id=_TOKEN_ID,
            principal=ADMIN,
            hash=hash_token(token),
            label="from the settings",
            created_at=change.now,
            expires_at=None,
            revoked_at=None,
        )
    )
    change.record("principal.token_issued", ADMIN, token_id=_TOKEN_ID)
