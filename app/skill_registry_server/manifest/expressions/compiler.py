"""Compiles JMESPath, and refuses an expression that could not run."""

from functools import lru_cache
from typing import Annotated, Any

from jmespath.functions import Functions
from jmespath.parser import ParsedResult
from pydantic import Field

from skill_registry_server.core import jsontext
from skill_registry_server.core.model import Syntax
from skill_registry_server.manifest.expressions import exact_jmespath
from skill_registry_server.manifest.expressions.cost import check_cost

MAX_EXPRESSION_LENGTH = 2000


@lru_cache(maxsize=4096)
def compile_expression(text: str) -> ParsedResult:
    """Raises ValueError, also for the wrong calls that JMESPath itself finds only when it runs them."""
    try:
        compiled = exact_jmespath.parse(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not a JMESPath expression: {error}") from None
    nodes: list[Any] = [compiled.parsed]
    for node in nodes:
        if node["type"] == "expref":
            raise ValueError("`&` marks only the key of sort_by(), min_by(), max_by() or map(); `&&` is and")
        _check_text(node.get("value"))
        children = [child for child in node["children"] if isinstance(child, dict)]
        nodes += (
            _checked_arguments(node["value"], children) if node["type"] == "function_expression" else children
        )
    check_cost(compiled.parsed)
    return compiled


def _checked_arguments(name: str, arguments: list[Any]) -> list[Any]:
    """A call's arguments, without the `&` of one that the function takes as a key."""
    functions: Any = Functions.FUNCTION_TABLE
    if name not in functions:
        raise ValueError(f"JMESPath has no function {name}(); it has {', '.join(functions)}")
    signature, count = functions[name]["signature"], len(arguments)
    if count < len(signature) or (count > len(signature) and not signature[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(signature)} argument(s), not {count}")
    for place, parameter in enumerate(signature):
        if "expref" in parameter["types"]:
            if arguments[place]["type"] != "expref":
                raise ValueError(f"write `&` before argument {place + 1} of {name}()")
            return [*arguments[:place], *arguments[place]["children"], *arguments[place + 1 :]]
    return arguments


def _check_text(value: Any) -> None:
    """An escape in a literal or a quoted name can spell what no reply could carry."""
    try:
        jsontext.encode(value)
    except UnicodeEncodeError:
        raise ValueError("it escapes half of a surrogate pair; write the character itself") from None
    except RecursionError:
        raise ValueError("it nests too deep") from None


def _check_expression(text: str) -> str:
    compile_expression(text)
    return text


Expression = Annotated[str, Field(max_length=MAX_EXPRESSION_LENGTH), Syntax(_check_expression)]
