"""What a model reads in place of a response that is over its budget of tokens. Pure."""

from itertools import islice
from typing import Any, NamedTuple

from skill_registry.agent.content import READ_RESULT, without_files
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import TooLarge
from skill_registry_server.core.messages import clip
from skill_registry_server.invoke.content import (
    Block,
    base64_of,
    shows_data,
    text_block,
    text_of,
    without_data,
)
from skill_registry_server.invoke.response import DONE, InvokeResponse
from skill_registry_server.invoke.results.tokens import clip_tokens, count_tokens, paginate

_NOTICE_TOKENS = 200
_MAX_DEPTH = 200
_SHAPE_DEPTH, _SHAPE_FIELDS, _SHAPE_TOKENS = 4, 30, 800
_TYPE_NAMES = {bool: "boolean", type(None): "null"}


class Excerpt(NamedTuple):
    intro: list[str]
    """The outcome, the summary, the texts that are short enough to stay whole, and the shape of the rest."""
    pages: list[str]
    select_from: int
    """Where in the joined pages the text starts that a selection reads."""


def is_file(block: Block) -> bool:
    """Whether it holds bytes, which the budget does not count."""
    return base64_of(block) is not None


def cut(response: InvokeResponse, budget: int, verbatim: bool) -> Excerpt | None:
    """None if all the response's text fits the budget."""
    texts, value, repeat = _texts(response, verbatim)
    headers = [jsontext.dumps({"headers": response.headers})] if response.headers else []
    texts = headers + texts
    if len(list(islice(paginate("\n".join([*texts, repeat]), budget), 2))) == 1:
        return None
    intro = [clip_tokens(line, budget / 10) for line in _outcome(response)]
    # Short texts at the start stay whole, such as the headers or a caption.
    room, kept = budget / 5, 0
    for text in texts[:-1]:
        if len(text) > budget or (room := room - count_tokens(text) - 2) < 0:
            break
        kept += 1
    whole, select_from = "\n".join(texts[kept:]), 0
    if isinstance(value, dict | list):
        select_from = len(whole) - len(texts[-1])
        shape = _shape(value, _SHAPE_DEPTH)
    elif (parsed := parse_json(whole)) is not None:
        shape = _shape(parsed, _SHAPE_DEPTH)
    else:
        shape = f"text, which `select` reads as an array of its {len(whole.splitlines())} lines"
    intro += [*texts[:kept], clip_tokens(f"Shape: {shape}", min(budget / 10, _SHAPE_TOKENS))]
    return Excerpt(intro, pages_of(whole, budget, sum(count_tokens(each) + 2 for each in intro)), select_from)


def pages_of(text: str, budget: int, intro_tokens: float = 0) -> list[str]:
    """Pages that leave room for their notice."""
    return list(paginate(text, budget - _NOTICE_TOKENS, budget - _NOTICE_TOKENS - intro_tokens))


def parse_json(text: str) -> Any:
    """None if the text is not JSON."""
    try:
        return jsontext.parse(text.encode(), _MAX_DEPTH)
    except (ValueError, TooLarge):
        return None


def notice(result_id: str, page: int, pages: int, is_selection: bool = False) -> str:
    """Says which page follows, and how to get more."""
    position = f"Page {page} of {pages} of the {'selection' if is_selection else 'result'} follows."
    if page == pages:
        return f"{position} It is the last."
    arguments = jsontext.dumps({"result_id": result_id, "page": page + 1})
    if is_selection:
        return f"{position} For the next, call {READ_RESULT} with {arguments} and the same `select`."
    return (
        f"{position} For the next, call {READ_RESULT} with {arguments}. "
        "To get only what you need, give it `select`, a JMESPath expression, in place of `page`."
    )


def _outcome(response: InvokeResponse) -> list[str]:
    if response.code != "ok":
        # All but the long fields, which would otherwise lie on the last page.
        failure = {
            name: value for name, value in response.failure().items() if name not in ("errors", "data")
        }
        return [jsontext.dumps(failure | {"message": clip(response.message, 1000)})]
    message = [] if response.message == DONE else [response.message]
    return message + ([f"Summary: {response.summary}"] if response.summary else [])


def _texts(response: InvokeResponse, verbatim: bool) -> tuple[list[str], Any, str]:
    """The texts to page, the value that the last one spells if that is known, and text that only repeats them."""
    content = response.content or []
    blocks = [block for block in content if not is_file(block)]
    texts = list(map(_text, blocks))
    value = without_files(response.data, content) if response.code == "ok" else response.failure()
    if value is None:
        return texts or [response.summary or response.message], None, ""
    text = text_block(value)["text"]
    # A host may show the data beside the blocks, unless they are about as long, and so stand for it.
    if response.code != "ok" or not shows_data(blocks, value) or 2 * sum(map(len, texts)) < len(text):
        return [*texts, text], value, ""
    is_shown_twice = not verbatim and len(without_data(blocks, value)) == len(blocks)
    return texts, None, text if is_shown_twice else ""


def _text(block: Block) -> str:
    """A block's text, or for a link its JSON."""
    return jsontext.dumps(block) if (text := text_of(block)) is None else text


def _shape(value: Any, depth: int) -> str:
    """Such as `{"rows": [500 items like {"id": number}]}`."""
    if isinstance(value, list):
        like = f" like {_shape(value[0], depth - 1)}" if value and depth else ""
        return f"[{len(value)} items{like}]"
    if isinstance(value, dict):
        shown = list(islice(value, _SHAPE_FIELDS if depth else 0))
        fields = [f"{jsontext.dumps(name[:100])}: {_shape(value[name], depth - 1)}" for name in shown]
        more = [f"… {len(value)} fields in all"] if len(value) > len(shown) else []
        return "{" + ", ".join(fields + more) + "}"
    return "string" if isinstance(value, str) else _TYPE_NAMES.get(type(value), "number")
