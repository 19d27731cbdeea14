"""Reads a person's identity, teams and roles from the claims of a verified token."""

import re
from typing import Any, NamedTuple

from skill_registry_server.access.principal import Role
from skill_registry_server.core.errors import Unauthenticated
from skill_registry_server.core.settings import Settings


class Person(NamedTuple):
    issuer: str
    subject: str
    name: str
    """A name for a new principal. It never identifies anyone."""
    teams: frozenset[str]
    roles: frozenset[Role]
    issued_at: float


def read_person(settings: Settings, claims: dict[str, Any], now: float) -> Person:
    subject = claims["sub"]
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        raise Unauthenticated("The JWT's `sub` must be text of 255 characters at most.")
    mapped = [
        settings.oidc_groups[group] for group in _groups(settings, claims) if group in settings.oidc_groups
    ]
    preferred_name = str(claims.get("preferred_username") or claims.get("email") or subject)
    return Person(
        issuer=claims["iss"],
        subject=subject,
        name=re.sub(r"[^\w.@+-]+", "-", preferred_name)[:100].strip(".@+-") or "person",
        teams=frozenset(team for group in mapped for team in group.teams),
        roles=frozenset(Role(role) for group in mapped for role in group.roles),
        issued_at=claims.get("iat", now),
    )


def _groups(settings: Settings, claims: dict[str, Any]) -> list[str]:
    """Read the groups claim, whose name may be a path such as `realm_access.roles`."""
    name = settings.oidc_groups_claim
    value: Any = claims
    for part in [name] if name in claims else name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return [group for group in (value if isinstance(value, list) else [value]) if isinstance(group, str)]
