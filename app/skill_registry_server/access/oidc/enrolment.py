"""Maps a person to their principal, by issuer and subject and never by name."""

import secrets

import sqlalchemy as sa

from skill_registry_server.access.oidc.claims import Person
from skill_registry_server.access.principals import NewPrincipal, add_principal
from skill_registry_server.core.errors import Forbidden, Unauthenticated
from skill_registry_server.db.database import SYSTEM, Change, Database
from skill_registry_server.db.tables.access import PrincipalRow
from skill_registry_server.db.tables.sign_in import IdentityRow


async def find_identity(db: Database, person: Person) -> IdentityRow | None:
    query = (
        sa.select(IdentityRow, PrincipalRow.revoked_at)
        .join(PrincipalRow)
        .where(IdentityRow.issuer == person.issuer, IdentityRow.subject == person.subject)
    )
    async with db.read() as session:
        identity, revoked_at = (await session.execute(query)).first() or (None, None)
    if identity and revoked_at:
        raise Unauthenticated(f"{identity.principal} has been revoked.")
    return identity


async def enrol(db: Database, person: Person) -> str:
    """Create the principal at the first sign-in, or sync it with the person's groups. Return its name."""
    async with db.change(SYSTEM) as change:
        identity = await change.session.get(IdentityRow, (person.issuer, person.subject))
        if identity is None:
            return await _create(change, person)
        row = await change.session.get_one(PrincipalRow, identity.principal)
        teams, roles = sorted(person.teams), sorted(map(str, person.roles))
        differs = (sorted(row.teams), sorted(row.roles)) != (teams, roles)
        if differs and not row.revoked_at and has_newer_groups(person, identity):
            row.teams, row.roles, identity.groups_issued_at = teams, roles, person.issued_at
            change.record("principal.updated", row.name, teams=teams, roles=roles)
        return row.name


def has_newer_groups(person: Person, identity: IdentityRow) -> bool:
    return identity.follows_groups and person.issued_at >= identity.groups_issued_at


def no_role_error(person: Person) -> Forbidden:
    return Forbidden(
        f"None of your groups has a role here. Ask an admin, and quote your subject: {person.subject}",
        code="no_mapped_group",
    )


async def _create(change: Change, person: Person) -> str:
    if not person.roles:
        raise no_role_error(person)
    name = await _choose_name(change, person)
    await add_principal(change, NewPrincipal(name=name, teams=list(person.teams), roles=list(person.roles)))
    identity = IdentityRow(
        issuer=person.issuer,
        subject=person.subject,
        principal=name,
        follows_groups=True,
        groups_issued_at=person.issued_at,
        linked_at=change.now,
    )
    change.session.add(identity)
    change.record("principal.identity_linked", name, issuer=person.issuer, subject=person.subject)
    return name


async def _choose_name(change: Change, person: Person) -> str:
    """Choose an unused name. Reject an unlinked namesake: if it is the same person, they could review themselves."""
    lowered = sa.func.lower(PrincipalRow.name)
    names = [person.name, person.name.partition("@")[0]]
    is_linked = sa.exists().where(
        IdentityRow.principal == PrincipalRow.name, IdentityRow.issuer == person.issuer
    )
    namesakes = sa.select(PrincipalRow.name).where(
        lowered.in_([sa.func.lower(name) for name in names]), PrincipalRow.revoked_at.is_(None), ~is_linked
    )
    if namesake := await change.session.scalar(namesakes):
        raise Forbidden(
            f"There is a principal {namesake} already. Ask an admin to link you to it, or to a new one if it is "
            f"someone else's, and quote your subject: {person.subject}",
            code="identity_not_linked",
        )
    taken = await change.session.get(PrincipalRow, person.name)
    return f"{person.name}-{secrets.token_hex(3)}" if taken else person.name
