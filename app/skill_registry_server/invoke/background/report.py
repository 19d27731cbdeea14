"""What a caller is told of its background call."""

from datetime import datetime
from typing import Any, NamedTuple

from skill_registry_server.core.errors import ErrorCode
from skill_registry_server.db.tables.background import BackgroundRow, Stage
from skill_registry_server.invoke.background.store import KEPT_FOR, BackgroundStore, unanswered
from skill_registry_server.invoke.response import InvokeResponse, decode_response

_MESSAGES = {
    Stage.WAITING: "The call waits for approval, and runs by itself once it is approved.",
    Stage.WORKING: "The call is running.",
    Stage.ASKING: "The call waits for its MCP client to give input.",
}


class Report(NamedTuple):
    id: str
    stage: Stage
    response: InvokeResponse
    """The answer, or `accepted` until there is one."""
    progress: dict[str, Any]
    input_requests: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    expires_at: datetime


def accepted(id: str, stage: Stage = Stage.WORKING, **progress: Any) -> InvokeResponse:
    message = f"{_MESSAGES[stage]} Do not repeat it: its answer will be at /v1/invocations/{id}."
    data = {"status": stage.value, **progress}
    return InvokeResponse(ErrorCode.ACCEPTED, message, data, None, False, [], id, None, None)


def new_report(response: InvokeResponse, now: datetime) -> Report:
    """The report on a call that has just given this response, which needs no query."""
    stage = Stage(response.data["status"]) if response.code == "accepted" else Stage.ENDED
    return Report(response.invocation_id, stage, response, {}, {}, now, now, now + KEPT_FOR)


def report_of(store: BackgroundStore, row: BackgroundRow) -> Report:
    stage = Stage(row.stage)
    stored = store.open(row.id, row.sealed_progress) or {}
    progress = {name: value for name, value in stored.items() if value is not None}
    if stage is Stage.ENDED:
        response = store.open(row.id, row.sealed_answer, decode_response)
    else:
        response = accepted(row.id, stage, **progress)
        response.skill, response.version, response.approval_id = row.skill, row.version, row.approval_id
        if row.cancel_requested:
            response.data["cancel_requested"] = True
        response.signed(store.keys)
    requests = unanswered(store.open(row.id, row.sealed_input)) if stage is Stage.ASKING else {}
    expires_at = row.expires_at or store.db.clock.now() + KEPT_FOR
    return Report(row.id, stage, response, progress, requests, row.created_at, row.updated_at, expires_at)
