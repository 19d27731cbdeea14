"""Turns a call's arguments into an HTTP request. Values are escaped, so none can change the address."""

import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from skill_registry.files import File
from skill_registry_server.core import jsontext
from skill_registry_server.core.errors import FieldError, Invalid, pointer
from skill_registry_server.core.offload import PYTHON_COST
from skill_registry_server.invoke.checks import invalid_context
from skill_registry_server.manifest.executors.http import (
    PLACEHOLDER,
    STYLES,
    ArgumentPlacement,
    HttpExecutor,
    Place,
    Style,
)

_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "text": "text/plain; charset=utf-8",
}
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_PLAIN_URL = re.compile(r"[!$-;=?-\[\]_a-z~]*").fullmatch
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# Some servers decode %2F and %5C, or drop a `;parameter`, before they resolve dots.
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")
_NOT_PLAIN_IN_NAME = re.compile(r'[^ -~]|["%;]')
_ESCAPED_TRIPLE = re.compile(r"%25(?=[0-9A-Fa-f]{2})")
# What `allow_reserved` lets through. Whatever would end the value, or start another, is still escaped.
_RESERVED = {
    "path": "/:@!$&'()*+,=",
    "query": "/:@!$'()*,;?",
    "field": "/:@!$'()*,;?",
    "cookie": "/:@!$&'()*+=?#[]",
}
_ORIGIN = re.compile(r"([^/]*//[^/?#]*)([^?#]*)\??([^#]*)")

Escape = Callable[[str], str]
_escape: Escape = partial(quote, safe="")


class HttpRequest(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


class _Parameter(NamedTuple):
    argument: str
    name: str
    value: Any
    style: Style
    explode: bool
    reserved: str = ""
    """The reserved characters that its value keeps."""

    def escaping(self, escape: Escape) -> Escape:
        """How its value is escaped, where names are escaped with `escape`."""
        if escape is _escape and self.reserved:
            return lambda text: _ESCAPED_TRIPLE.sub("%", quote(text, safe=self.reserved))
        return escape


def _is_plain(executor: HttpExecutor, url: str) -> bool:
    unmapped = not (executor.send or executor.body or executor.content_type or executor.headers)
    return unmapped and executor.method == "POST" and bool(_PLAIN_URL(url))


def request_cost(executor: HttpExecutor, url: str, arguments: dict[str, Any]) -> int:
    """What `build_request` may cost, as `offload` counts."""
    return 0 if _is_plain(executor, url) else PYTHON_COST * len(jsontext.encode(arguments))


def build_request(
    executor: HttpExecutor, url: str, arguments: dict[str, Any], context: dict[str, Any] | None = None
) -> HttpRequest:
    """Builds the request for a call's arguments and context.

    An argument that `send` leaves out fills its placeholder, or else goes in the body or the query.
    `context` has each declared context value, None if absent. Only those that the executor maps are sent.
    """
    if _is_plain(executor, url):
        return HttpRequest("POST", url, {"Content-Type": "application/json"}, jsontext.encode(arguments))

    mapped = {name: value for name, value in (context or {}).items() if executor.maps(name)}
    placed = _place_arguments(executor, url, arguments | _checked_context(executor, mapped, arguments))
    if mapped:
        _reject_repeated_names(executor, url, placed, mapped)
    errors: list[FieldError] = []
    address = _address(url, placed["path"], placed["query"], errors)
    headers = _headers(executor.headers or {}, placed["header"], placed["cookie"], errors)
    if in_context := [error for error in errors if error.pointer in {pointer([name]) for name in mapped}]:
        raise invalid_context(in_context)
    if errors:
        raise Invalid("Some arguments cannot be sent as they are.", code="invalid_arguments", errors=errors)
    if executor.body_kind == "binary":
        return HttpRequest(executor.method, address, *_binary(executor, headers, placed["body"]))
    body, content_type = _body(executor, placed["field"], placed["body"])
    if body is not None:
        headers["Content-Type"] = content_type
    return HttpRequest(executor.method, address, headers, body)


def _checked_context(
    executor: HttpExecutor, mapped: dict[str, Any], arguments: dict[str, Any]
) -> dict[str, Any]:
    """Requires each mapped value, and that no argument stands in for it: it may say whom the call is for."""
    if missing := [name for name, value in mapped.items() if _is_blank(value)]:
        detail = "The request needs this value."
        raise invalid_context([FieldError(pointer([name]), detail) for name in missing])
    send = executor.send or {}
    targets = {send[name].target(name) for name in mapped if name in send}
    for name in arguments:
        if name in mapped or (name in send and send[name].target(name) in targets):
            raise _name_is_taken(name)
    return mapped


def _is_blank(value: Any) -> bool:
    """Whitespace counts as blank, since servers trim headers."""
    if isinstance(value, list):
        return all(map(_is_blank, value))
    return not value.strip() if isinstance(value, str) else value in (None, {})


def _reject_repeated_names(
    executor: HttpExecutor, url: str, placed: dict[Place, list[_Parameter]], mapped: dict[str, Any]
) -> None:
    """Rejects an argument sent under a name that holds a context value, as a server may read either one."""
    in_url = {
        name
        for name, template in parse_qsl(url.partition("?")[2])
        if any(executor.argument_for(each) in mapped for each in PLACEHOLDER.findall(template))
    }
    for place in ("query", "cookie") if executor.body_kind == "json" else ("query", "cookie", "field"):
        from_context = [param for param in placed[place] if param.argument in mapped]
        taken = {name for name, _ in _pairs(from_context, str)} | (in_url if place == "query" else set())
        for param in placed[place]:
            if param.argument not in mapped and any(name in taken for name, _ in _pairs([param], str)):
                raise _name_is_taken(param.argument)


def _place_arguments(
    executor: HttpExecutor, url: str, arguments: dict[str, Any]
) -> dict[Place, list[_Parameter]]:
    send = executor.send or {}
    filled = {placement.name or name for name, placement in send.items() if placement.to == "path"}
    unfilled = set(PLACEHOLDER.findall(url)) - filled
    has_fields = executor.body_kind != "none" and all(p.to != "body" for p in send.values())
    taken = {(placement.to, placement.name or name) for name, placement in send.items()}
    placed: dict[Place, list[_Parameter]] = defaultdict(list)
    for argument, value in arguments.items():
        placement = send.get(argument)
        if placement is None:
            place: Place = "path" if argument in unfilled else "field" if has_fields else "query"
            if (place, argument) in taken:
                raise _name_is_taken(argument)
            placement = ArgumentPlacement.model_construct(to=place)
        style = placement.style or STYLES[placement.to][0]
        explode = style == "form" if placement.explode is None else placement.explode
        param = _Parameter(argument, placement.name or argument, value, style, explode)
        if placement.to == "field" and placement.style is None and placement.explode is None:
            param = _form_field(argument, param.name, value)
        elif style == "deepObject":
            keys = (name for name, _ in _bracketed(param.name, value))
            if any(key != param.name and (placement.to, key) in taken for key in keys):
                raise _name_is_taken(argument)
        elif isinstance(value, dict) and explode and placement.to in ("query", "cookie", "field"):
            clashes = [key for key in value if key != param.name and (placement.to, key) in taken]
            if clashes:
                raise _name_is_taken(argument, min(clashes))
        if placement.allow_reserved:
            param = param._replace(reserved=_RESERVED.get(placement.to, ""))
        placed[placement.to].append(param)
    return placed


def _name_is_taken(*path: str) -> Invalid:
    error = FieldError(pointer(path), "This name is taken by another value. Leave it out.")
    return Invalid("Two arguments would share a name.", code="invalid_arguments", errors=[error])


def _form_field(argument: str, name: str, value: Any) -> _Parameter:
    """With no style named, OpenAPI sends an object in a form as JSON."""
    return _Parameter(argument, name, value, "json" if isinstance(value, dict) else "form", True)


def _text(value: Any) -> str:
    """Renders a value. 3.0 becomes 3, which JSON Schema counts as an integer but text parsers may not."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return value if isinstance(value, str) else jsontext.dumps(value)


def _items(param: _Parameter, escape: Escape) -> list[str]:
    escape = param.escaping(escape)
    if param.style == "json":
        return [escape(jsontext.dumps(param.value))]
    if isinstance(param.value, dict):
        pairs = [(escape(key), escape(_text(value))) for key, value in param.value.items()]
        return [f"{k}={v}" for k, v in pairs] if param.explode else [part for pair in pairs for part in pair]
    values = param.value if isinstance(param.value, list) else [param.value]
    return [escape(_text(value)) for value in values]


def _in_path(param: _Parameter) -> str:
    items = _items(param, _escape)
    if param.style == "label":
        return "." + ("." if param.explode else ",").join(items)
    if param.style == "matrix":
        prefix = ";" if param.explode and isinstance(param.value, dict) else f";{_escape(param.name)}="
        return prefix + (prefix if param.explode else ",").join(items)
    return ",".join(items)


def _pairs(values: list[_Parameter], escape: Escape) -> Iterator[tuple[str, str]]:
    for param in values:
        if param.value is None:
            continue
        if param.style == "deepObject":
            for name, text in _bracketed(param.name, param.value):
                yield escape(name), param.escaping(escape)(text)
        elif param.style == "json" or not param.explode:
            separator = escape(_SEPARATORS[param.style]) if param.style in _SEPARATORS else ","
            yield escape(param.name), separator.join(_items(param, escape))
        else:
            fields = param.value if isinstance(param.value, dict) else {param.name: param.value}
            for name, value in fields.items():
                for item in value if isinstance(value, list) else [value]:
                    if item is not None:
                        yield escape(name), param.escaping(escape)(_text(item))


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", child)
    elif value is not None:
        yield name, _text(value)


def _encoded(values: list[_Parameter], separator: str = "&") -> str:
    return separator.join(f"{name}={value}" for name, value in _pairs(values, _escape))


def _address(
    url: str, in_path: list[_Parameter], in_query: list[_Parameter], errors: list[FieldError]
) -> str:
    values = {param.name: param for param in in_path}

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
    fixed: dict[str, str], in_header: list[_Parameter], in_cookie: list[_Parameter], errors: list[FieldError]
) -> dict[str, str]:
    headers = {"Cookie": cookies} if (cookies := _encoded(in_cookie, "; ")) else {}
    for param in in_header:
        if param.value is not None:
            headers[param.name] = ",".join(_items(param, str))
            if _CONTROL.search(headers[param.name]):
                detail = "This goes in a header, so it cannot hold a line break or control character."
                errors.append(FieldError(pointer([param.argument]), detail))
    replaced = {name.lower() for name in headers}
    return {name: value for name, value in fixed.items() if name.lower() not in replaced} | headers


def _body(
    executor: HttpExecutor, fields: list[_Parameter], whole: list[_Parameter]
) -> tuple[bytes | None, str]:
    kind = executor.body_kind
    wants_whole = any(placement.to == "body" for placement in (executor.send or {}).values())
    if kind == "none" or (wants_whole and not whole):
        return None, ""
    value = whole[0].value if whole else {param.name: param.value for param in fields}
    if whole and isinstance(value, dict):
        fields = [_form_field(name, name, field) for name, field in value.items()]
    if kind == "multipart":
        return _multipart(fields)
    if kind == "json":
        content = jsontext.encode(value)
    else:
        content = (_encoded(fields) if kind == "form" and isinstance(value, dict) else _text(value)).encode()
    return content, executor.content_type or _CONTENT_TYPES[kind]


def _binary(
    executor: HttpExecutor, headers: dict[str, str], whole: list[_Parameter]
) -> tuple[dict[str, str], bytes | None]:
    """The headers and body that send one file. Its name is percent-encoded, as RFC 6266 says."""
    if not whole or whole[0].value is None:
        return headers, None
    file = File.from_json(whole[0].value)
    headers["Content-Type"] = executor.content_type or file.media_type
    if "content-disposition" not in map(str.lower, headers):
        plain = _NOT_PLAIN_IN_NAME.sub("_", file.name)
        exact = "" if plain == file.name else f"; filename*=UTF-8''{_escape(file.name)}"
        headers["Content-Disposition"] = f'attachment; filename="{plain}"{exact}'
    return headers, file.content


def _multipart(fields: list[_Parameter]) -> tuple[bytes, str]:
    boundary = secrets.token_hex(16)
    chunks: list[bytes] = []
    for param in fields:
        for head, content in _parts(param):
            chunks += (
                f"--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode(),
                content,
                b"\r\n",
            )
    return b"".join([*chunks, f"--{boundary}--\r\n".encode()]), f"multipart/form-data; boundary={boundary}"


def _parts(param: _Parameter) -> Iterator[tuple[str, bytes]]:
    """Each part of one field: the rest of its headers, and its content."""
    if param.style == "file":
        values = param.value if isinstance(param.value, list) else [param.value]
        for file in map(File.from_json, filter(None, values)):
            names = f"name={_quoted(param.name)}; filename={_quoted(file.name)}"
            yield f"{names}\r\nContent-Type: {file.media_type}", file.content
        return
    as_json = param.style == "json" or isinstance(param.value, dict)
    content_type = "\r\nContent-Type: application/json" if as_json else ""
    for name, text in _pairs([param._replace(style="json") if as_json else param], str):
        yield f"name={_quoted(name)}{content_type}", text.encode()


def _quoted(name: str) -> str:
    """Quotes a part's name as browsers do."""
    return '"' + name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A") + '"'
