"""Fits a call's JSON arguments to whatever signature the function has."""

import asyncio
import base64
import inspect
import json
import math
from collections.abc import Awaitable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from skill_registry.authoring import SkillError
from skill_registry.exact_json import mark_decimals, parse_number, unmark_decimals
from skill_registry.files import File
from skill_registry_server.host.worker.loading import EntryFunction

CONTEXT_NAMES = ("context", "ctx")
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class _DecimalArgument(Decimal):
    """A Decimal that arrived as a JSON number, and goes back as one. Any other goes as a string."""


class FunctionCaller:
    """Calls one entry function. Built once in the fork server, so that a call only converts its values."""

    def __init__(self, target: EntryFunction, declared: list[str]) -> None:
        self.target = target
        self.is_decorated = target.fields is not None
        self.parameters = [each for each in target.parameters if each.kind not in VARIADIC]
        self.adapters = self._adapters()
        self.context_names = set(CONTEXT_NAMES) - set(declared)
        self.inputs_parameter = self._find_inputs_parameter(declared)

    def call_json(self, request: bytes) -> bytes:
        """Call the function with `[arguments, context]`, and return `{"result": …, "files": […]}`, both in JSON."""
        has_decimals = False
        files: list[list[str]] = []

        def read_number(text: str) -> float | Decimal:
            nonlocal has_decimals
            if isinstance(number := parse_number(text), float):
                return number
            has_decimals = True
            return _DecimalArgument(number)

        def set_file_aside(value: Any) -> dict[str, Any]:
            if not isinstance(value, File):
                raise TypeError(f"Unable to serialize unknown type: {type(value)}")
            files.append([base64.b64encode(value.content).decode(), value.media_type, value.name])
            return value.described()

        result = self(*json.loads(request, parse_float=read_number))
        if has_decimals:
            result = mark_decimals(result, _DecimalArgument)
        text = to_json(result, by_alias=True, fallback=set_file_aside)
        return b'{"result":%b,"files":%b}' % (unmark_decimals(text) if has_decimals else text, to_json(files))

    def __call__(self, arguments: dict[str, Any], context: dict[str, Any]) -> Any:
        values: dict[str, Any] = {self.inputs_parameter: arguments} if self.inputs_parameter else arguments
        positional = [self.target.owner()] if self.target.owner else []
        for parameter in self.parameters:
            name = parameter.name
            if name in self.context_names:
                values[name] = context
            elif name in values:
                values[name] = self._converted(name, values[name])
            else:
                values[name] = None if parameter.default is parameter.empty else parameter.default
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(values.pop(name))
        result = self.target.function(*positional, **values)
        return asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result

    def _find_inputs_parameter(self, declared: list[str]) -> str | None:
        """Find the one dict that `def run(inputs)` takes: such a function names no declared parameter."""
        named = [each for each in self.parameters if each.name not in self.context_names]
        if not named or any(each.name in declared for each in named):
            return None
        has_kwargs = any(each.kind is each.VAR_KEYWORD for each in self.target.parameters)
        first = named[0]
        return first.name if first.default is first.empty or (declared and not has_kwargs) else None

    def _adapters(self) -> dict[str, TypeAdapter[Any]]:
        # Hints on an undecorated function were never a contract, and may name what cannot be imported.
        adapters = {}
        with suppress(NameError, TypeError):
            for name, hint in self.target.hints().items():
                with suppress(PydanticUserError):
                    adapters[name] = TypeAdapter(hint)
        return adapters

    def _converted(self, name: str, value: Any) -> Any:
        try:
            converted = self.adapters[name].validate_python(value) if name in self.adapters else value
        except ValidationError as error:
            hint = self.target.hints()[name]
            if not (self.is_decorated or hasattr(hint, "model_validate")):
                return value
            prefix = () if name == self.inputs_parameter else (name,)
            errors = (f"{'.'.join(map(str, prefix + each['loc']))}: {each['msg']}" for each in error.errors())
            raise SkillError("; ".join(errors)) from None
        if isinstance(value, Decimal) and isinstance(converted, float) and math.isinf(converted):
            raise SkillError(f"{name}: is too large for a float")
        return converted


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result
