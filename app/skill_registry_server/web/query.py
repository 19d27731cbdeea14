"""What becomes of query parameters that a route does not know, or that have no value."""

from collections.abc import Collection
from urllib.parse import parse_qsl, urlencode

from starlette.types import Scope

from skill_registry_server.core.errors import FieldError, Malformed, pointer
from skill_registry_server.core.messages import clip, listing, nearest
from skill_registry_server.core.model_errors import invalid_request

_MISSPELT = 0.75


def tidy_query(scope: Scope, known: Collection[str]) -> None:
    """A change refuses what it does not know, or `?dry_run=true` would act where there is no dry run.

    A read ignores it, unless it looks like a misspelt filter, and ignores a blank filter too.
    """
    if not scope["query_string"]:
        return
    if b"%00" in scope["query_string"]:
        raise Malformed("The address holds a NUL character.")
    is_read = scope["method"] == "GET"
    pairs = parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True)
    for name in dict(pairs):
        if name in known:
            continue
        if guess := nearest(name, known, _MISSPELT):
            raise _unknown(name, f"did you mean `{guess}`?")
        if not is_read:
            raise _unknown(name, f"this call takes {listing(known) or 'none'}")
    if is_read:
        # No ids is a choice of no skills.
        kept = [(name, value) for name, value in pairs if name in known and (value or name == "ids")]
        scope["query_string"] = urlencode(kept).encode()


def _unknown(name: str, advice: str) -> Exception:
    return invalid_request([FieldError(pointer([clip(name)]), f"unknown query parameter; {advice}")])
