"""From a request to one skill and its arguments. Nothing is invoked."""

from datetime import date
from typing import Literal

from pydantic import Field

from skill_registry_server.access.principal import Principal
from skill_registry_server.core.errors import Fault
from skill_registry_server.core.model import Model
from skill_registry_server.core.payloads import PayloadObject
from skill_registry_server.search.choosing import Choice, choose
from skill_registry_server.search.offer import Hit
from skill_registry_server.search.search import Ask, Mode, find, record
from skill_registry_server.search.service import Routing

Status = Literal["ready", "needs_input", "invalid_arguments", "no_match"]


class Route(Ask):
    k: int = Field(default=5, ge=1, le=20, description="How many candidates the model is shown.")
    today: date | None = Field(default=None, description="The user's date. By default, today in UTC.")


class Candidate(Model):
    id: str
    version: str
    score: float


class Routed(Model):
    decision_id: str
    mode: Mode
    status: Status
    skill: str | None = None
    version: str | None = None
    arguments: PayloadObject | None = Field(default=None, description="Valid only if the status is `ready`.")
    confidence: float | None = None
    question: str | None = Field(default=None, description="What to ask the user, for `needs_input`.")
    message: str | None = Field(default=None, description="What the model said, if it chose no skill.")
    errors: list[Fault]
    candidates: list[Candidate]


async def route(routing: Routing, caller: Principal, asked: Route) -> Routed:
    routing.chat.require()
    found = await find(routing, caller, asked)
    request = f"{asked.query}\n\nIn other words: {asked.intent}" if asked.intent else asked.query
    choice = await choose(routing.chat, request, found.skills, asked.today or routing.db.clock.now().date())
    hits = [*found.results, *(Hit(access, 0.0) for access in found.core)]
    picked = next((hit for hit in hits if hit.access.release is choice.release), None)
    status = _status(choice)
    return Routed(
        decision_id=record(routing, caller, asked, found, "route", picked),
        mode=found.mode,
        status=status,
        skill=choice.release.skill.id if choice.release else None,
        version=choice.release.version if choice.release else None,
        arguments=choice.arguments,
        confidence=found.confidence(picked) if picked else None,
        question=_question(choice) if status == "needs_input" else None,
        message=choice.said or None,
        errors=choice.faults,
        candidates=[Candidate(**hit.summary) for hit in found.results],
    )


def _status(choice: Choice) -> Status:
    if choice.release is None:
        return "no_match"
    if choice.missing:
        return "needs_input"
    return "invalid_arguments" if choice.faults else "ready"


def _question(choice: Choice) -> str:
    names = ", ".join(fault.pointer.rpartition("/")[2] for fault in choice.missing)
    return (choice.release and choice.release.manifest.fallback) or f"Please give: {names}."
