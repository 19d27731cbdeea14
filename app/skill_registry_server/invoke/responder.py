"""The last stage of the pipeline: turns an outcome into a signed response, and queues the call's record."""

import dataclasses
import traceback

import structlog

from skill_registry_server.access.keys import Keys
from skill_registry_server.calls.record import abridged
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.core.offload import offload
from skill_registry_server.db.database import Database
from skill_registry_server.invoke.background.report import accepted
from skill_registry_server.invoke.background.tracker import HandedOver
from skill_registry_server.invoke.call import (
    BoundCall,
    ExecutorResult,
    Invocation,
)
from skill_registry_server.invoke.checks import CallInput, mask_rejection
from skill_registry_server.invoke.content import MAX_DESCRIBED, described
from skill_registry_server.invoke.errors import CallError, outcome_unknown
from skill_registry_server.invoke.ledger.holds import Hold
from skill_registry_server.invoke.ledger.ledger import Ledger
from skill_registry_server.invoke.response import InvokeResponse, build_response
from skill_registry_server.invoke.results.resource_links import ResourceLinks
from skill_registry_server.invoke.results.stored_results import store_result

log = structlog.get_logger()


@dataclasses.dataclass
class Responder:
    db: Database
    keys: Keys
    ledger: Ledger
    links: ResourceLinks

    async def respond(
        self, bound: BoundCall, checked: CallInput, outcome: ExecutorResult | CallError, hold: Hold | None
    ) -> InvokeResponse:
        """The response to what the executor gave. Its error is raised, once the record has what came with it."""
        if outcome.headers:
            bound.notes.details["headers"] = outcome.headers
        if outcome.content:
            bound.notes.details["content"] = list(map(described, outcome.content[:MAX_DESCRIBED]))
            await self.links.remember(bound, outcome.content)
        if isinstance(outcome, CallError):
            # A composite's data is its own report, and its steps' errors are masked already.
            if outcome.data is not None and not bound.release.manifest.steps:
                await mask_rejection(bound, checked, outcome)
            raise outcome

        data = outcome.data
        if bound.call.summary_only:
            outcome = await store_result(self.db, self.keys, bound, outcome)
        response = build_response(bound, outcome, checked.coercions)
        cost = len(outcome.encoded) + (len(jsontext.encode(outcome.content)) if outcome.content else 0)
        await offload(cost, response.signed, self.keys)
        await self.ledger.close(bound, response, checked.arguments, data, hold)
        return response

    async def recover(
        self, bound: BoundCall, raised: Exception, checked: CallInput | None, hold: Hold | None, *, sent: bool
    ) -> InvokeResponse:
        """The response to whatever a stage raised."""
        if isinstance(raised, HandedOver):
            return accepted(bound.id).signed(self.keys)
        known = raised if isinstance(raised, RegistryError) else _unexpected(bound, hold, raised)
        # Its frames refer back to it, and would keep the call's values until the next garbage collection.
        raised.__traceback__ = None
        checked = checked or CallInput(bound.call.arguments)
        return await self.fail(bound, CallError.of(known, sent=sent), checked, hold)

    async def fail(
        self, invocation: Invocation, error: CallError, checked: CallInput, hold: Hold | None
    ) -> InvokeResponse:
        """The response to an error, unless a background call can wait for its cause to pass."""
        if (tracker := invocation.call.tracker) and not hold:
            try:
                if await tracker.postpone(invocation, error):
                    return accepted(invocation.id).signed(self.keys)
            except RegistryError as refusal:
                error = CallError.of(refusal, sent=False)
        response = build_response(invocation, error, checked.coercions).signed(self.keys)
        if invocation.call.plan and not error.sent:
            invocation.call.plan.effects.setdefault(invocation.id, "no")
        # A read can be repeated, and its record would show the caller the result that was withheld.
        keeps_reply = isinstance(invocation, BoundCall) and invocation.is_write and error.reply is not None
        data = (
            await offload(len(jsontext.encode(error.reply)), abridged, error.reply)
            if keeps_reply
            else error.data
        )
        if hold:
            hold.release = error.had_no_effect
        await self.ledger.close(invocation, response, checked.arguments, data, hold)
        return response


def _unexpected(bound: BoundCall, hold: Hold | None, error: Exception) -> CallError:
    """Logs a bug in the registry without its message, which may quote a secret, and returns the call's error."""
    stack = "".join(traceback.format_tb(error.__traceback__))
    log.error("a call failed unexpectedly", invocation_id=bound.id, error=type(error).__name__, stack=stack)
    if hold and bound.is_write:
        return outcome_unknown("the registry could not handle the request or its reply")
    return CallError("internal_error", "The registry could not handle the call or its reply.")
