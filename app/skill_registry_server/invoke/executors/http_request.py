"""Turns a call's arguments into an HTTP request. Values are escaped, so none can change the address."""

import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError, Invalid, pointer
from skill_registry_server.manifest.executors.http import (
    PLACEHOLDER,
    STYLES,
    HttpExecutor,
    Place,
    Placement,
    Style,
)

_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_PLAIN_URL = re.compile(r"[!$-;=?-\[\]_a-z~]*").fullmatch
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# Some servers decode %2F and %5C, or drop a `;parameter`, before they resolve dots.
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")
_ORIGIN = re.compile(r"([^/]*//[^/?#]*)([^?#]*)\??([^#]*)")

Escape = Callable[[str], str]


class HttpRequest(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


class _Value(NamedTuple):
    argument: str
    name: str
    value: Any
    style: Style
    explode: bool


def build_request(
    executor: HttpExecutor, url: str, arguments: dict[str, Any], context: dict[str, Any] | None = None
) -> HttpRequest:
    """An argument that `send` leaves out fills its placeholder, or else goes in the body or the query.

    `context` has each declared context value, None if absent. Only those that the executor maps are sent.
    """
    unmapped = not (executor.send or executor.body or executor.content_type or executor.headers)
    if unmapped and executor.method == "POST" and _PLAIN_URL(url):
        return HttpRequest("POST", url, {"Content-Type": "application/json"}, jsontext.encode(arguments))

    mapped = {name: value for name, value in (context or {}).items() if executor.maps(name)}
    placed = _place(executor, url, arguments | _checked_context(executor, mapped, arguments))
    if mapped:
        _refuse_repeated_names(executor, url, placed, mapped)
    errors: list[FieldError] = []
    address = _address(url, placed["path"], placed["query"], errors)
    headers = _headers(executor.headers or {}, placed["header"], placed["cookie"], errors)
    if in_context := [error for error in errors if error.pointer in {pointer([name]) for name in mapped}]:
        raise _invalid_context(in_context)
    if errors:
        raise Invalid("Some arguments cannot be sent as they are.", code="invalid_arguments", errors=errors)
    body, content_type = _body(executor, placed["field"], placed["body"])
    if body is not None:
        headers["Content-Type"] = content_type
    return HttpRequest(executor.method, address, headers, body)


def _checked_context(
    executor: HttpExecutor, mapped: dict[str, Any], arguments: dict[str, Any]
) -> dict[str, Any]:
    """A mapped value may say whom the call is for, so it must be there, and no argument may stand in for it."""
    if missing := [name for name, value in mapped.items() if _is_blank(value)]:
        raise _invalid_context(
            [FieldError(pointer([name]), "The request needs this value.") for name in missing]
        )
    send = executor.send or {}
    targets = {send[name].target(name) for name in mapped if name in send}
    for name in arguments:
        if name in mapped or (name in send and send[name].target(name) in targets):
            raise _name_is_taken(name)
    return mapped


def _is_blank(value: Any) -> bool:
    """Servers trim a header, so one of spaces alone arrives empty."""
    if isinstance(value, list):
        return all(map(_is_blank, value))
    return not value.strip() if isinstance(value, str) else value in (None, {})


def _refuse_repeated_names(
    executor: HttpExecutor, url: str, placed: dict[Place, list[_Value]], mapped: dict[str, Any]
) -> None:
    """Refuses an argument sent under a name that holds a context value, as a server may read either one."""
    in_url = {
        name
        for name, template in parse_qsl(url.partition("?")[2])
        if any(executor.argument_for(each) in mapped for each in PLACEHOLDER.findall(template))
    }
    for place in ("query", "cookie") if executor.body_kind == "json" else ("query", "cookie", "field"):
        from_context = [sent for sent in placed[place] if sent.argument in mapped]
        taken = {name for name, _ in _pairs(from_context, str)} | (in_url if place == "query" else set())
        for sent in placed[place]:
            if sent.argument not in mapped and any(name in taken for name, _ in _pairs([sent], str)):
                raise _name_is_taken(sent.argument)


def _invalid_context(field_errors: list[FieldError]) -> Invalid:
    errors = [FieldError(f"/context{error.pointer}", error.detail) for error in field_errors]
    message = f"The calling program, not the model, must fix the context: {' '.join(map(str, errors))}"
    return Invalid(message, code="invalid_context", errors=errors)


def _place(executor: HttpExecutor, url: str, arguments: dict[str, Any]) -> dict[Place, list[_Value]]:
    send = executor.send or {}
    filled = {placement.name or name for name, placement in send.items() if placement.to == "path"}
    unfilled = set(PLACEHOLDER.findall(url)) - filled
    has_fields = executor.body_kind != "none" and all(p.to != "body" for p in send.values())
    taken = {(placement.to, placement.name or name) for name, placement in send.items()}
    placed: dict[Place, list[_Value]] = defaultdict(list)
    for argument, value in arguments.items():
        placement = send.get(argument)
        if placement is None:
            place: Place = "path" if argument in unfilled else "field" if has_fields else "query"
            if (place, argument) in taken:
                raise _name_is_taken(argument)
            placement = Placement.model_construct(to=place)
        style = placement.style or STYLES[placement.to][0]
        explode = style == "form" if placement.explode is None else placement.explode
        sent = _Value(argument, placement.name or argument, value, style, explode)
        if placement.to == "field" and placement.style is None and placement.explode is None:
            sent = _field(argument, sent.name, value)
        elif style == "deepObject":
            names = {name for to, name in taken if to == placement.to} - {sent.name}
            if any(name in names for name, _ in _bracketed(sent.name, value, str)):
                raise _name_is_taken(argument)
        elif isinstance(value, dict) and explode and placement.to in ("query", "cookie", "field"):
            names = {name for to, name in taken if to == placement.to} - {sent.name}
            if clashes := sorted(names & value.keys()):
                raise _name_is_taken(argument, clashes[0])
        placed[placement.to].append(sent)
    return placed


def _name_is_taken(*path: str) -> Invalid:
    error = FieldError(pointer(path), "This name is taken by another value. Leave it out.")
    return Invalid("Two arguments would share a name.", code="invalid_arguments", errors=[error])


def _field(argument: str, name: str, value: Any) -> _Value:
    """With no style named, OpenAPI sends an object in a form as JSON."""
    return _Value(argument, name, value, "json" if isinstance(value, dict) else "form", True)


def _escape(text: str) -> str:
    return quote(text, safe="")


def _text(value: Any) -> str:
    """Arguments arrive as JSON, where 3.0 is a valid integer; servers that parse text disagree."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return value if isinstance(value, str) else jsontext.dumps(value)


def _items(sent: _Value, escape: Escape) -> list[str]:
    if sent.style == "json":
        return [escape(jsontext.dumps(sent.value))]
    if isinstance(sent.value, dict):
        pairs = [(escape(key), escape(_text(value))) for key, value in sent.value.items()]
        return [f"{k}={v}" for k, v in pairs] if sent.explode else [part for pair in pairs for part in pair]
    values = sent.value if isinstance(sent.value, list) else [sent.value]
    return [escape(_text(value)) for value in values]


def _in_path(sent: _Value) -> str:
    items = _items(sent, _escape)
    if sent.style == "label":
        return "." + ("." if sent.explode else ",").join(items)
    if sent.style == "matrix":
        prefix = ";" if sent.explode and isinstance(sent.value, dict) else f";{_escape(sent.name)}="
        return prefix + (prefix if sent.explode else ",").join(items)
    return ",".join(items)


def _pairs(values: list[_Value], escape: Escape) -> Iterator[tuple[str, str]]:
    for sent in values:
        if sent.value is None:
            continue
        if sent.style == "deepObject":
            yield from _bracketed(sent.name, sent.value, escape)
        elif sent.style == "json" or not sent.explode:
            separator = escape(_SEPARATORS[sent.style]) if sent.style in _SEPARATORS else ","
            yield escape(sent.name), separator.join(_items(sent, escape))
        else:
            fields = sent.value if isinstance(sent.value, dict) else {sent.name: sent.value}
            for name, value in fields.items():
                for item in value if isinstance(value, list) else [value]:
                    if item is not None:
                        yield escape(name), escape(_text(item))


def _bracketed(name: str, value: Any, escape: Escape) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", child, escape)
    elif value is not None:
        yield escape(name), escape(_text(value))


def _encoded(values: list[_Value], separator: str = "&") -> str:
    return separator.join(f"{name}={value}" for name, value in _pairs(values, _escape))


def _address(url: str, in_path: list[_Value], in_query: list[_Value], errors: list[FieldError]) -> str:
    values = {sent.name: sent for sent in in_path}

    def fill(template: str, *, is_segment: bool) -> str:
        parts = PLACEHOLDER.split(template)
        names = parts[1::2]
        parts[::2] = [quote(literal, safe="!$%&'()*+,/:;=?@[]") for literal in parts[::2]]
        if missing := [name for name in names if name not in values or values[name].value is None]:
            errors.extend(FieldError(pointer([name]), "The address needs this argument.") for name in missing)
            return ""
        parts[1::2] = [_in_path(values[name]) for name in names]
        text = "".join(parts)
        if is_segment and names and (not all(parts[1::2]) or _DOT_SEGMENT.search(unquote(text))):
            detail = "This goes in the address, so it cannot be empty, or have . or .. as a path segment."
            errors.extend(FieldError(pointer([values[name].argument]), detail) for name in names)
        return text

    origin, path, query = map(str, _ORIGIN.findall(url)[0])
    path = "/".join(fill(segment, is_segment=True) for segment in path.split("/"))
    query = "&".join(filter(None, [fill(query, is_segment=False), _encoded(in_query)]))
    return origin + path + (f"?{query}" if query else "")


def _headers(
    fixed: dict[str, str], in_header: list[_Value], in_cookie: list[_Value], errors: list[FieldError]
) -> dict[str, str]:
    headers = {"Cookie": cookies} if (cookies := _encoded(in_cookie, "; ")) else {}
    for sent in in_header:
        if sent.value is not None:
            headers[sent.name] = ",".join(_items(sent, str))
            if _CONTROL.search(headers[sent.name]):
                detail = "This goes in a header, so it cannot hold a line break or control character."
                errors.append(FieldError(pointer([sent.argument]), detail))
    replaced = {name.lower() for name in headers}
    return {name: value for name, value in fixed.items() if name.lower() not in replaced} | headers


def _body(executor: HttpExecutor, fields: list[_Value], whole: list[_Value]) -> tuple[bytes | None, str]:
    kind = executor.body_kind
    wants_whole = any(placement.to == "body" for placement in (executor.send or {}).values())
    if kind == "none" or (wants_whole and not whole):
        return None, ""
    value = whole[0].value if whole else {sent.name: sent.value for sent in fields}
    if whole and isinstance(value, dict):
        fields = [_field(name, name, field) for name, field in value.items()]
    if kind == "multipart":
        return _multipart(fields)
    if kind == "json":
        content = jsontext.encode(value)
    else:
        content = (_encoded(fields) if kind == "form" and isinstance(value, dict) else _text(value)).encode()
    return content, executor.content_type or _CONTENT_TYPES[kind]


def _multipart(fields: list[_Value]) -> tuple[bytes, str]:
    boundary = secrets.token_hex(16)
    parts = []
    for sent in fields:
        as_json = sent.style == "json" or isinstance(sent.value, dict)
        content_type = "Content-Type: application/json\r\n" if as_json else ""
        for name, text in _pairs([sent._replace(style="json") if as_json else sent], str):
            quoted = name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")
            head = f'--{boundary}\r\nContent-Disposition: form-data; name="{quoted}"\r\n{content_type}'
            parts.append(f"{head}\r\n{text}\r\n")
    return "".join([*parts, f"--{boundary}--\r\n"]).encode(), f"multipart/form-data; boundary={boundary}"
