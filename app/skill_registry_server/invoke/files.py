"""A call's file arguments: checking their content, and describing them for records."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from skill_registry.files import File, decoded_size, file_in
from skill_registry_server.calls.record import OMITTED
from skill_registry_server.core.errors import FieldError, TooLarge, pointer
from skill_registry_server.core.messages import cap_errors
from skill_registry_server.validation.files import map_files
from skill_registry_server.validation.schema_graph import Path

MAX_FILES = 100
_MAX_NAME_CHARACTERS = 255
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,150}( ?;[ -~]{1,200})?", re.ASCII).fullmatch
_CONTROL = re.compile(r"[\x00-\x1f\x7f]").search
_ABOUT = ("name", "media_type", "sha256")


def read_files(
    arguments: dict[str, Any], names: Sequence[str], max_bytes: int
) -> tuple[dict[str, Any], list[FieldError]]:
    """Brings files that fit the schema to the one form that executors get: `{name, media_type, base64, sha256}`."""
    errors: list[FieldError] = []
    total = count = 0

    def read(value: Any, path: Path) -> Any:
        nonlocal total, count
        if (count := count + 1) > MAX_FILES:
            raise TooLarge(f"A call may send {MAX_FILES} files.")
        try:
            file = _checked(value)
        except ValueError as error:
            errors.append(FieldError(pointer(path), str(error)))
            return value
        if (total := total + len(file.content)) > max_bytes:
            raise TooLarge(f"The files of one call may have {max_bytes} bytes in all.")
        return file.to_json() | {"sha256": hashlib.sha256(file.content).hexdigest()}

    return map_files(arguments, names, read), cap_errors(errors)


def _checked(value: dict[str, str]) -> File:
    if not value.keys() & {"base64", "text"} or (value.get("base64") and value.get("text")):
        raise ValueError("give the file's content as either `text` or `base64`")
    try:
        file = File.from_json(value)
    except ValueError:
        raise ValueError("its `base64` is not valid base64; give a text file's content as `text`") from None
    if len(file.name) > _MAX_NAME_CHARACTERS or _CONTROL(file.name):
        raise ValueError(f"its `name` may have {_MAX_NAME_CHARACTERS} characters, and no control character")
    # An executor may save the file under this name.
    file.name = re.split(r"[/\\]", file.name)[-1]
    if not file.name.strip("."):
        raise ValueError("its `name` must be a file's name, such as report.pdf")
    if not _MEDIA_TYPE(file.media_type):
        raise ValueError("its `media_type` must be a media type, such as application/pdf")
    return file


def describe_files(arguments: Any, names: Sequence[str]) -> Any:
    """The arguments with each file's name, type, digest and size in place of its content. They may be invalid."""

    def describe(value: Any, _: Path) -> Any:
        fields = (file_in(value) or value) if isinstance(value, dict) else {"text": value}
        encoded, text = str(fields.get("base64") or ""), str(fields.get("text") or "")
        size = decoded_size(encoded) or len(text)
        return {name: fields[name] for name in _ABOUT if name in fields} | {OMITTED: size}

    return map_files(arguments, names, describe)
