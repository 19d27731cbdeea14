"""From a request to one skill and its arguments. Nothing is invoked."""

from datetime import date
from typing import Literal

from pydantic import Field

from skill_registry_server.access.principal import Principal
from skill_registry_server.core.errors import FieldError
from skill_registry_server.core.model import Model
from skill_registry_server.core.payloads import PayloadObject
from skill_registry_server.search.choosing import ModelChoice, choose
from skill_registry_server.search.offer import Hit
from skill_registry_server.search.search import BaseSearchRequest, Mode, find, record
from skill_registry_server.search.service import SearchService

Status = Literal["ready", "needs_input", "invalid_arguments", "no_match"]


class RouteRequest(BaseSearchRequest):
    k: int = Field(default=5, ge=1, le=20, description="How many candidates the model is shown.")
    today: date | None = Field(default=None, description="The user's date. By default, today in UTC.")


class RankedSkill(Model):
    id: str
    version: str
    score: float


class RouteResponse(Model):
    decision_id: str
    mode: Mode
    status: Status
    skill: str | None = None
    version: str | None = None
    arguments: PayloadObject | None = Field(default=None, description="Valid only if the status is `ready`.")
    confidence: float | None = None
    question: str | None = Field(default=None, description="What to ask the user, for `needs_input`.")
    message: str | None = Field(default=None, description="What the model said, if it chose no skill.")
    errors: list[FieldError]
    candidates: list[RankedSkill]


async def route(search: SearchService, caller: Principal, asked: RouteRequest) -> RouteResponse:
    search.chat.require()
    found = await find(search, caller, asked)
    request = f"{asked.query}\n\nIn other words: {asked.intent}" if asked.intent else asked.query
    choice = await choose(search.chat, request, found.skills, asked.today or search.db.clock.now().date())
    hits = [*found.results, *(Hit(access, 0.0) for access in found.core)]
    picked = next((hit for hit in hits if hit.access.release is choice.release), None)
    status = _status(choice)
    return RouteResponse(
        decision_id=record(search, caller, asked, found, "route", picked),
        mode=found.mode,
        status=status,
        skill=choice.release.skill.id if choice.release else None,
        version=choice.release.version if choice.release else None,
        arguments=choice.arguments,
        confidence=found.confidence(picked) if picked else None,
        question=_question(choice) if status == "needs_input" else None,
        message=choice.said or None,
        errors=choice.errors,
        candidates=[RankedSkill(**hit.summary) for hit in found.results],
    )


def _status(choice: ModelChoice) -> Status:
    if choice.release is None:
        return "no_match"
    if choice.missing:
        return "needs_input"
    return "invalid_arguments" if choice.errors else "ready"


def _question(choice: ModelChoice) -> str:
    names = ", ".join(error.pointer.rpartition("/")[2] for error in choice.missing)
    return (choice.release and choice.release.manifest.fallback) or f"Please give: {names}."
