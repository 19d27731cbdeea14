"""Writing a skill as a Python function. `skill-registry register` derives its manifest."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class SkillError(Exception):
    """Raise it to reject a call. The agent reads the message, and the skill does not count as broken."""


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
