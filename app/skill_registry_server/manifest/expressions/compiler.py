"""Compiles JMESPath, and rejects an expression that could not run or would cost too much."""

from functools import lru_cache
from math import prod
from typing import Annotated, Any

from jmespath.functions import Functions
from jmespath.parser import ParsedResult
from pydantic import Field

from skill_registry import exact_json
from skill_registry_server.core import jsontext
from skill_registry_server.core.model import Syntax
from skill_registry_server.manifest.expressions import exact_jmespath

MAX_EXPRESSION_LENGTH = 2000
MAX_COPIES = 1000
CHAINS = frozenset(
    {"subexpression", "index_expression", "pipe", "projection", "filter_projection", "value_projection"}
)
"""The nodes whose first child feeds the rest."""


@lru_cache(maxsize=4096)
def compile_expression(text: str) -> ParsedResult:
    """Compile, or raise ValueError. This also finds the wrong calls that JMESPath finds only at run time."""
    try:
        compiled = exact_jmespath.parse(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not a JMESPath expression: {error}") from None
    try:
        _check_nodes([compiled.parsed])
        if _copies(compiled.parsed) > MAX_COPIES:
            raise ValueError(f"it could go over its data more than {MAX_COPIES} times; make it simpler")
    except UnicodeEncodeError:
        raise ValueError("it escapes half of a surrogate pair; write the character itself") from None
    except RecursionError:
        raise ValueError("it nests too deep") from None
    return compiled


@lru_cache(maxsize=4096)
def copies(text: str) -> int:
    """At most how many times over an expression reads or repeats its data."""
    return _copies(compile_expression(text).parsed)


def _check_nodes(nodes: list[Any]) -> None:
    for node in nodes:
        if node["type"] == "expref":
            raise ValueError("`&` marks only the key of sort_by(), min_by(), max_by() or map(); `&&` is and")
        # An escape in a literal or a quoted name can spell text that no response could carry.
        jsontext.encode(node.get("value"))
        children = [child for child in node["children"] if isinstance(child, dict)]
        is_call = node["type"] == "function_expression"
        nodes += _checked_arguments(node["value"], children) if is_call else children


def _checked_arguments(name: str, arguments: list[Any]) -> list[Any]:
    """A call's arguments, without the `&` of one that the function takes as a key."""
    functions: Any = Functions.FUNCTION_TABLE
    if name not in functions:
        raise ValueError(f"JMESPath has no function {name}(); it has {', '.join(functions)}")
    signature, count = functions[name]["signature"], len(arguments)
    if count < len(signature) or (count > len(signature) and not signature[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(signature)} argument(s), not {count}")
    for index, parameter in enumerate(signature):
        if "expref" in parameter["types"]:
            if arguments[index]["type"] != "expref":
                raise ValueError(f"write `&` before argument {index + 1} of {name}()")
            return [*arguments[:index], *arguments[index]["children"], *arguments[index + 1 :]]
    return arguments


def _copies(node: Any) -> int:
    """At most how many times over it reads or repeats its input."""
    kind, name = node["type"], node.get("value")
    parts = [_copies(child) for child in node["children"] if isinstance(child, dict)]
    if kind == "literal":
        # A projection can go over a fixed list, too.
        return exact_json.dumps(name).count(",") + 1 if isinstance(name, list | dict) else 1
    if kind == "filter_projection":
        return parts[0] * (parts[1] + parts[2])
    if kind in CHAINS:
        return prod(parts)
    if kind != "function_expression":
        return sum(parts) or 1
    if name == "join":
        if (separator := node["children"][0])["type"] != "literal":
            raise ValueError("give join() a fixed separator, such as ', '")
        return parts[1] * (1 + len(str(separator["value"])))
    if any(child["type"] == "expref" for child in node["children"]):
        return prod(parts)
    # Each to_string() escapes the quotes and backslashes of the one before.
    return sum(parts) * (2 if name == "to_string" else 1)


Expression = Annotated[
    str, Field(max_length=MAX_EXPRESSION_LENGTH), Syntax(lambda text: compile_expression(text).expression)
]
