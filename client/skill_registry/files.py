"""A file that goes to a skill or comes from one, and its forms in JSON."""

import base64
import itertools
import mimetypes
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from skill_registry.errors import RegistryError

UNTYPED = "application/octet-stream"
FILENAME = "skill-registry/filename"
"""The key in a content block's `_meta` that holds its file's name."""
_UNSAFE_IN_NAME = re.compile(r'[<>:"|?*]|^[-.]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.I)
_MAX_STEM_BYTES = 200


# No dataclass, or pydantic would serialize its bytes in a hosted function's result.
class File:
    """A file's bytes, name and media type. The type is guessed from the name unless it is given."""

    def __init__(self, content: bytes, name: str, media_type: str | None = None) -> None:
        self.content, self.name = content, name
        self.media_type = media_type or guess_media_type(name) or UNTYPED

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"File({self.name!r}, {self.media_type}, {len(self.content)} bytes)"

    @classmethod
    def read(cls, source: bytes | os.PathLike[str] | IO[Any]) -> "File":
        """Reads a path or an open file, and takes its name."""
        if isinstance(source, os.PathLike):
            return cls(Path(source).read_bytes(), Path(source).name)
        content = source if isinstance(source, bytes) else source.read()
        name = Path(name).name if isinstance(name := getattr(source, "name", None), str) else "file"
        return cls(content.encode() if isinstance(content, str) else content, name)

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "File":
        """Reads `{name, media_type, base64 or text}`. Raises ValueError if the base64 is broken."""
        name, media_type = value.get("name") or "file", value.get("media_type")
        if value.get("base64") or "text" not in value:
            # The `base64` command, among others, breaks lines.
            encoded = value["base64"].replace("\n", "").replace("\r", "")
            return cls(base64.b64decode(encoded, validate=True), name, media_type)
        return cls(value["text"].encode(), name, media_type or guess_media_type(name) or "text/plain")

    def to_json(self) -> dict[str, str]:
        encoded = base64.b64encode(self.content).decode()
        return {"name": self.name, "media_type": self.media_type, "base64": encoded}

    def described(self) -> dict[str, Any]:
        return {"name": self.name, "media_type": self.media_type, "size": len(self.content)}

    def save(self, folder: str | os.PathLike[str] = ".") -> Path:
        """Writes a new file in the folder and returns its path. The name is made safe, and nothing is replaced."""
        name = "".join(each if each.isprintable() else "_" for each in re.split(r"[/\\]", self.name)[-1])
        safe = Path(_UNSAFE_IN_NAME.sub("_", name) or "file")
        stem = safe.stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = Path(folder, f"{stem}{f'-{number}' if number > 1 else ''}{safe.suffix[:10]}")
            try:
                with path.open("xb") as file:
                    file.write(self.content)
            except FileExistsError:
                continue
            break
        return path

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(
            lambda value: cls.from_json(value) if isinstance(value, dict) else value,
            core_schema.is_instance_schema(cls),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, _: Any, handler: Any) -> dict[str, Any]:
        if handler.mode == "validation":
            return {"type": "file"}
        fields = {"name": {"type": "string"}, "media_type": {"type": "string"}, "size": {"type": "integer"}}
        return {"type": "object", "properties": fields, "required": list(fields)}


def with_files_encoded(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with each `File`, bytes, path and open file as JSON. A file may be an array's item."""

    def encoded(value: Any) -> Any:
        if isinstance(value, File | bytes | os.PathLike) or hasattr(value, "read"):
            return (value if isinstance(value, File) else File.read(value)).to_json()
        return value

    return {
        name: list(map(encoded, value)) if isinstance(value, list | tuple) else encoded(value)
        for name, value in arguments.items()
    }


def decoded_size(encoded: str) -> int:
    return (len(encoded) - encoded[-2:].count("=")) * 3 // 4


def files_in(content: Iterable[Any]) -> list[File]:
    """The files that content blocks hold."""
    try:
        return [File.from_json(file) for file in map(file_in, content) if file]
    except ValueError:
        raise RegistryError("The call ran, but a file that it returned is not valid base64.") from None


def resource_files(read: Mapping[str, Any]) -> list[File]:
    """The files in the response to `GET /v1/resources`."""
    return files_in({"type": "resource", "resource": part} for part in read["contents"])


def guess_media_type(name: str) -> str | None:
    media_type, compression = mimetypes.guess_type(f"/{name}")
    return f"application/{compression}" if compression == "gzip" else None if compression else media_type


def file_in(block: Any) -> dict[str, str] | None:
    """The file that an image, audio or resource block holds, as `File.from_json` reads it."""
    match block:
        case {"type": "image" | "audio" as name, "data": str(encoded)}:
            fields, content = block, {"base64": encoded}
        case {"type": "resource", "resource": {"uri": str(uri), "blob": str(encoded)} as fields}:
            name, content = _last_segment(uri), {"base64": encoded}
        case {"type": "resource", "resource": {"uri": str(uri), "text": str(text)} as fields}:
            name, content = _last_segment(uri), {"text": text}
        case _:
            return None
    if isinstance(meta := block.get("_meta"), dict) and isinstance(meta.get(FILENAME), str):
        name = meta[FILENAME]
    elif "." not in name and (media_type := str(fields.get("mimeType"))) != UNTYPED:
        name += mimetypes.guess_extension(media_type.partition(";")[0]) or ""
    return {
        "name": name,
        **({"media_type": str(fields["mimeType"])} if fields.get("mimeType") else {}),
        **content,
    }


def _last_segment(uri: str) -> str:
    return re.split(r"[/\\]", unquote(re.split("[?#]", uri)[0]))[-1] or "file"
