"""Writing a skill as a Python function. `skill-registry register` derives its manifest."""

import mimetypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class SkillError(Exception):
    """Raise it to reject a call. The agent reads the message, and the skill does not count as broken."""


class File:
    """A file in a skill's result. The caller gets it in `content`, and its name, type and size in `data`."""

    def __init__(self, content: bytes, name: str, media_type: str | None = None) -> None:
        self.content, self.name = content, name
        self.media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"

    def described(self) -> dict[str, Any]:
        return {"name": self.name, "media_type": self.media_type, "size": len(self.content)}

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": "is-instance", "cls": cls}

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        fields = {"name": {"type": "string"}, "media_type": {"type": "string"}, "size": {"type": "integer"}}
        return {"type": "object", "properties": fields, "required": list(fields)}


@overload
def skill(function: Function, /) -> Function: ...


@overload
def skill(
    *,
    id: str = ...,
    version: str = ...,
    permission_level: Literal["read", "write", "admin"] = ...,
    when_to_use: str | Sequence[str] = ...,
    when_not_to_use: str | Sequence[str] = ...,
    examples: Sequence[Mapping[str, Any]] = ...,
    timeout_seconds: float = ...,
    **fields: Any,
) -> Callable[[Function], Function]: ...


def skill(function: Function | None = None, /, **fields: Any) -> Function | Callable[[Function], Function]:
    """Marks a function or method as a skill, and leaves it callable as it was.

    The id comes from its name, the description from its docstring, and `parameters` and `output` from its
    type hints. Any keyword is a manifest field, and wins over what is derived.
    """

    def mark(target: Function) -> Function:
        if not callable(target):
            raise TypeError("@skill takes manifest fields by keyword, such as @skill(id='track_parcel')")
        getattr(target, "__func__", target).__skill__ = fields  # type: ignore[union-attr]
        return target

    return mark if function is None else mark(function)
