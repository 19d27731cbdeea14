"""JMESPath that rounds no number. The library knows only ints and floats; this adds decimals."""

import re
from collections.abc import Callable
from decimal import Decimal, localcontext
from typing import Any

from jmespath import ast
from jmespath.functions import Functions
from jmespath.parser import ParsedResult, Parser
from jmespath.visitor import Options, TreeInterpreter

from skill_registry import exact_json

_LITERAL = re.compile(r"`((?:\\.|[^`\\])*)`", re.DOTALL)
_OVER_NUMBERS = frozenset({"sum", "avg", "min", "max", "sort"})
_FLOAT_DIGITS = 17


def parse(expression: str) -> ParsedResult:
    return _Parser(expression).parse(expression)


def search(compiled: ParsedResult, data: Any) -> Any:
    return _Interpreter(_OPTIONS).visit(compiled.parsed, data)


class _Parser(Parser):
    def __init__(self, expression: str) -> None:
        super().__init__()
        self._text = expression
        self._CACHE: dict[str, ParsedResult] = {}  # Not the library's, whose literals are rounded.

    def _token_nud_literal(self, token: dict[str, Any]) -> Any:
        """Reads the literal again, since the lexer has rounded its numbers."""
        value = token["value"]
        if isinstance(value, float | list | dict) and (source := _LITERAL.match(self._text, token["start"])):
            value = exact_json.loads(source[1].replace("\\`", "`"))
        return ast.literal(value)


def _to_decimal(value: Any) -> Any:
    """A float as the decimal that was written. Python would compare its binary value instead."""
    return Decimal(repr(value)) if type(value) is float else value


def _from_decimal(value: Any) -> Any:
    return exact_json.parse_number(str(value)) if type(value) is Decimal else value


def _exactly(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compare_exactly(left: Any, right: Any) -> Any:
        if type(left) is Decimal or type(right) is Decimal:
            return compare(_to_decimal(left), _to_decimal(right))
        return compare(left, right)

    return compare_exactly


class _Interpreter(TreeInterpreter):
    COMPARATOR_FUNC = {name: _exactly(each) for name, each in TreeInterpreter.COMPARATOR_FUNC.items()}  # noqa: RUF012


_Library: Any = Functions
"""Untyped, since its stubs leave out the methods that are overridden here."""


class _Functions(_Library):  # type: ignore[misc]
    def call_function(self, name: str, arguments: list[Any]) -> Any:
        first = arguments[0]
        match name, first:
            case "to_string", Decimal() | list() | dict():
                return exact_json.dumps(first, separators=(",", ":"))
            case "to_number", Decimal():
                return first
            case "type", Decimal():
                return "number"
            case "abs", Decimal():
                return first.copy_abs()
            case _, list() if name in _OVER_NUMBERS and Decimal in map(type, first):
                return self._over_decimals(name, list(map(_to_decimal, first)))
        result = super().call_function(name, arguments)
        if name == "to_number" and isinstance(first, str) and isinstance(result, float):
            return exact_json.parse_number(first)
        return result

    def _over_decimals(self, name: str, numbers: list[Any]) -> Any:
        with localcontext(prec=4 * exact_json.MAX_DIGITS) as context:
            result = super().call_function("sum" if name == "avg" else name, [numbers])
            if name == "avg":
                context.prec = len(result.as_tuple().digits) + _FLOAT_DIGITS
                result /= len(numbers)
        return list(map(_from_decimal, result)) if name == "sort" else _from_decimal(result)

    def _create_key_func(self, *arguments: Any) -> Callable[[Any], Any]:
        key = super()._create_key_func(*arguments)
        return lambda item: _to_decimal(key(item))

    def _get_allowed_pytypes(self, types: list[str]) -> tuple[list[str], list[list[str]]]:
        own, of_items = super()._get_allowed_pytypes(types)
        return _with_decimal(own), [_with_decimal(each) for each in of_items]

    def _convert_to_jmespath_type(self, name: str) -> Any:
        return super()._convert_to_jmespath_type("float" if name == "Decimal" else name)


def _with_decimal(type_names: list[str]) -> list[str]:
    return [*type_names, "Decimal"] if "float" in type_names else type_names


_OPTIONS = Options(custom_functions=_Functions())
