"""An executor only sees valid arguments, and an agent only sees valid results."""

from contextlib import suppress
from typing import Any

from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError
from skill_registry_server.invoke.call import Call, CallContext, ExecutorResult
from skill_registry_server.invoke.failures import Failure
from skill_registry_server.invoke.stale_lists import stale_list_advice
from skill_registry_server.manifest.expressions.rules import broken_rules, render_summary
from skill_registry_server.validation.arguments import ArgumentChecker


def check_arguments(run: CallContext, max_depth: int, catalog: Catalog) -> None:
    arguments = {} if run.arguments is None else run.arguments
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = jsontext.parse(arguments.encode(), max_depth)
            run.mended = [FieldError("", "read the JSON in this string as the arguments")]
    if isinstance(arguments, dict):
        checked = run.release.parameters.check(arguments)
        errors = checked.errors
    else:
        errors = [FieldError("", "the arguments must be an object, with a field for each parameter")]
    if errors:
        advice = stale_list_advice(catalog, run, arguments) or "Mend the arguments:"
        raise Failure("invalid_arguments", f"Nothing was sent. {advice} {_listed(errors)}", errors=errors)
    run.arguments = checked.arguments
    run.mended += checked.mended


def declared_context(call: Call, checker: ArgumentChecker) -> dict[str, Any]:
    """An executor, and the call's record, get only the context that the skill declares."""
    context = call.caller.context(call.context)
    return {name: context[name] for name in checker.accepted if name in context}


def check_context(run: CallContext) -> None:
    if checker := run.release.context:
        checked = checker.check(declared_context(run.call, checker))
        if checked.errors:
            errors = [FieldError(f"/context{error.pointer}", error.detail) for error in checked.errors]
            message = f"The calling program, not the model, must mend the context: {_listed(errors)}"
            raise Failure("invalid_context", message, errors=errors)
        run.context = checked.arguments


def check_result(run: CallContext, result: ExecutorResult) -> ExecutorResult:
    manifest, output = run.release.manifest, run.release.output
    errors: list[FieldError] = []
    if output and result.has_data and not output.is_valid(result.data):
        errors = output.errors(result.data, quote_values=False)
    elif manifest.postconditions:
        broken = broken_rules(manifest.postconditions, {"arguments": run.arguments, "result": result.data})
        errors = [
            FieldError("", rule.message or f"the result breaks the rule {rule.check}") for rule in broken
        ]
    if errors:
        raise invalid_output(run, errors, result.data)
    if manifest.summary and result.summary is None:
        return result._replace(summary=render_summary(manifest.summary, run.arguments, result.data))
    return result


def invalid_output(run: CallContext, errors: list[FieldError], reply: Any = None) -> Failure:
    ran = "The call did run, so do not repeat it, but its" if run.is_write else "The executor's"
    message = f"{ran} result breaks the skill's contract: {_listed(errors)}"
    return Failure("invalid_output", message, errors=errors, reply=reply)


def _listed(errors: list[FieldError]) -> str:
    return "; ".join(str(error).rstrip(".") for error in errors) + "."
