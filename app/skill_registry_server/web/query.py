"""Checks and reads a request's query parameters."""

from collections.abc import Collection
from typing import get_origin
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.types import Scope

from skill_registry_server.core.errors import FieldError, Malformed, pointer
from skill_registry_server.core.messages import clip, comma_list, nearest
from skill_registry_server.core.model_errors import ModelT, invalid_request, parse_model

_MIN_SIMILARITY = 0.75


def check_query(scope: Scope, known: Collection[str]) -> None:
    """Reject unknown parameters, or `?dry_run=true` would act where there is no dry run.

    A GET rejects only those that look like a misspelt filter, and drops the others and any blank filter.
    """
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        raise Malformed("The address holds a NUL character.")
    if not scope["query_string"]:
        return
    is_read = scope["method"] == "GET"
    pairs = parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True)
    for name in dict(pairs):
        if name not in known and ((guess := nearest(name, known, _MIN_SIMILARITY)) or not is_read):
            advice = f"did you mean `{guess}`?" if guess else f"this call takes {comma_list(known) or 'none'}"
            raise invalid_request([FieldError(pointer([clip(name)]), f"unknown query parameter; {advice}")])
    if is_read:
        # A blank `ids` selects no skills.
        kept = [(name, value) for name, value in pairs if name in known and (value or name == "ids")]
        scope["query_string"] = urlencode(kept).encode()


def read_query(request: Request, model: type[ModelT]) -> ModelT:
    if not request.scope["query_string"]:
        return model()
    check_query(request.scope, fields := model.model_fields)
    query = request.query_params
    lists = {name: query.getlist(name) for name in query if get_origin(fields[name].annotation) is list}
    return parse_model(model, {**query, **lists})
