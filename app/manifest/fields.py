"""Field types that manifests and requests share."""

import re
import unicodedata
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Any, ClassVar

from jmespath.functions import Functions
from jmespath.parser import ParsedResult
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app import jsontext
from app.manifest import exact_jmespath
from app.manifest.expression_cost import check_cost
from app.manifest.versions import check_range, parse_version

Schema = dict[str, Any]

MAX_EXPRESSION_LENGTH = 2000


class Level(StrEnum):
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Level)}


def highest(*levels: Level) -> Level:
    return max(levels, key=_RANKS.__getitem__)


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    always_stored: ClassVar[tuple[str, ...]] = ()
    """Fields stored even at their default, as release 0.1.0 stored them. Never add one."""


class Syntax(AfterValidator):
    """A validator that also runs on stored values, because a value that fails it cannot be used at all."""


def skill_key(skill_id: str) -> str:
    """`a_b` and `a-b` are one skill."""
    return skill_id.replace("-", "_")


def _check_id(text: str) -> str:
    if len(text) > 64 or not re.fullmatch(r"[a-z0-9]+(?:[_-][a-z0-9]+)*", text):
        raise ValueError("use lower-case letters and digits, joined by single _ or -, 64 characters at most")
    return text


def _check_name(text: str) -> str:
    # Many scripts write their vowels as marks, which \w leaves out.
    letters = "".join(each for each in text[:128] if not unicodedata.category(each).startswith("M"))
    if len(text) > 128 or not re.fullmatch(r"\w(?:[\w.@+· -]*[\w+])?", letters):
        raise ValueError("use letters, digits and . _ - @ +, 128 characters at most")
    return text


def _check_tag(text: str) -> str:
    if not (0 < len(text) <= 128 and text.isprintable() and text == text.strip()):
        raise ValueError("write one line of 1 to 128 characters, with no space at either end")
    return text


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


SkillId = Annotated[str, AfterValidator(_check_id)]
Name = Annotated[str, AfterValidator(_check_name)]
Tag = Annotated[str, AfterValidator(_check_tag)]
VersionText = Annotated[str, Syntax(lambda text: str(parse_version(text)))]
VersionRange = Annotated[str, Syntax(check_range)]
Expression = Annotated[str, Field(max_length=MAX_EXPRESSION_LENGTH), Syntax(_check_expression)]
