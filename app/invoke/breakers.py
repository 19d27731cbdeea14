"""Each worker counts failures itself. A breaker's state, and its one trial, belong to the fleet."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from app.background import Tasks, logged
from app.catalog.entries import Circuit, Release
from app.catalog.skills import Skills
from app.db.database import SYSTEM, Change, Database
from app.db.tables.health import BreakerRow
from app.errors import Unavailable
from app.invoke.breaker_rules import Tally, after_failed_trial
from app.invoke.failures import Failure

_TRIAL_GRACE_SECONDS = 5
_ASK_AGAIN_SECONDS = 0.25


@dataclass(slots=True)
class _Local:
    tally: Tally
    circuit_changes: int
    """The tally is of calls admitted since this change of the circuit."""
    trying: bool = False
    ask_at: float = 0


def _where(release: Release) -> sa.ColumnElement[bool]:
    return (BreakerRow.key == release.skill.key) & (BreakerRow.version == release.version)


async def store_circuit(change: Change, release: Release, circuit: Circuit | None, **details: object) -> None:
    skill = release.skill
    await change.session.execute(sa.delete(BreakerRow).where(_where(release)))
    if circuit:
        change.session.add(
            BreakerRow(key=skill.key, version=release.version, trial_until=0, **circuit._asdict())
        )
    event = "breaker.opened" if circuit else "breaker.closed"
    subject = f"{skill.key}@{release.version}"
    change.record(event, subject, skill.owner, skill=skill.id, version=release.version, **details)


class Breakers:
    def __init__(self, db: Database, skills: Skills, tasks: Tasks) -> None:
        self._db = db
        self._skills = skills
        self._tasks = tasks
        self._local: dict[Release, _Local] = {}
        self._sharing = asyncio.Lock()

    def _state(self, release: Release) -> _Local:
        state = self._local.get(release)
        if state is None:
            state = self._local[release] = _Local(Tally(release.manifest.breaker), release.circuit_changes)
        elif state.circuit_changes != release.circuit_changes:
            state.tally, state.circuit_changes = Tally(release.manifest.breaker), release.circuit_changes
        return state

    def refuse_if_open(self, release: Release) -> None:
        now = self._db.clock.time()
        if release.circuit and release.circuit.is_open(now):
            raise _open(release.circuit.cooldown if release.circuit.held else release.circuit.until - now)

    async def begin_trial(self, release: Release, timeout: float) -> None:
        """For a breaker that is not closed: makes this call the trial, or refuses it."""
        self.refuse_if_open(release)
        state, now = self._state(release), self._db.clock.time()
        if state.trying or now < state.ask_at:
            raise _open(1)
        state.trying, ours = True, False
        try:
            ours = await self._claim(release, now, now + timeout + _TRIAL_GRACE_SECONDS)
        finally:
            state.trying = ours
        if not ours:
            state.ask_at = now + _ASK_AGAIN_SECONDS
            raise _open(1)

    async def _claim(self, release: Release, now: float, until: float) -> bool:
        """The claim expires, so that a worker that dies during its trial wedges nothing."""
        due = (BreakerRow.until <= now) & (BreakerRow.trial_until <= now) & ~BreakerRow.held
        claim = sa.update(BreakerRow).where(_where(release), due).values(trial_until=until)
        with suppress(Unavailable):
            async with self._sharing, self._db.transaction() as session:
                if await session.scalar(claim.returning(BreakerRow.key)) is None:
                    return await session.scalar(sa.select(BreakerRow.key).where(_where(release))) is None
        return True

    def end_trial(self, release: Release, failed: bool | None) -> None:
        """None is for a trial that showed nothing: it was refused, rejected or cancelled."""
        self._state(release).trying = False
        circuit = release.circuit
        if circuit is None or circuit.held:
            return
        if failed is None:
            self._tasks.finish(self._give_up_claim(release))
        else:
            self._move(release, after_failed_trial(circuit, self._db.clock.time()) if failed else None)

    def count(self, release: Release, admitted_at_change: int, failed: bool) -> None:
        """A result that comes in after the breaker has moved on is ignored."""
        if admitted_at_change == release.circuit_changes:
            circuit = self._state(release).tally.count(failed, self._db.clock.time())
            if circuit:
                self._move(release, circuit)

    def _move(self, release: Release, circuit: Circuit | None) -> None:
        was_closed = release.circuit is None
        self._skills.set_circuit(release, circuit)
        self._tasks.finish(self._share(release, circuit, was_closed))

    async def _share(self, release: Release, circuit: Circuit | None, was_closed: bool) -> None:
        """While the database is away, the breaker acts for this worker alone."""
        with logged("breaker"):
            async with self._sharing, self._db.change(SYSTEM, wait=False) as change:
                row = await change.session.scalar(sa.select(BreakerRow).where(_where(release)))
                # A row that is past its time may be left from a closing that the database never heard of.
                is_open = row is not None and row.until > self._db.clock.time()
                if not (row and row.held) and not (was_closed and is_open):
                    change.session.expunge_all()
                    await store_circuit(
                        change, release, circuit, cooldown_seconds=circuit and circuit.cooldown
                    )

    async def _give_up_claim(self, release: Release) -> None:
        with logged("breaker"):
            async with self._sharing, self._db.transaction() as session:
                await session.execute(sa.update(BreakerRow).where(_where(release)).values(trial_until=0))


def _open(seconds: float) -> Failure:
    message = "The skill has been failing, so nothing was sent. Use another skill, or try again later."
    return Failure("circuit_open", message, retry_after=seconds)
