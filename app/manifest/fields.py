"""Field types that manifests and requests share."""

import re
from enum import StrEnum
from typing import Annotated, Any

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.manifest.versions import check_range, parse_version

Schema = dict[str, Any]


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


def skill_key(skill_id: str) -> str:
    """`a_b` and `a-b` are one skill."""
    return skill_id.replace("-", "_")


def _check_id(text: str) -> str:
    if len(text) > 64 or not re.fullmatch(r"[a-z0-9]+(?:[_-][a-z0-9]+)*", text):
        raise ValueError("use lower-case letters and digits, joined by single _ or -, 64 characters at most")
    return text


def _check_name(text: str) -> str:
    if not re.fullmatch(r"\w(?:[\w.@+ -]{0,126}[\w+])?", text):
        raise ValueError("use letters, digits and . _ - @ +, 128 characters at most")
    return text


def _check_expression(text: str) -> str:
    try:
        jmespath.compile(text)
    except (JMESPathError, RecursionError) as error:
        raise ValueError(f"not a JMESPath expression: {error}") from None
    return text


SkillId = Annotated[str, AfterValidator(_check_id)]
Name = Annotated[str, AfterValidator(_check_name)]
VersionText = Annotated[str, AfterValidator(lambda text: str(parse_version(text)))]
VersionRange = Annotated[str, AfterValidator(check_range)]
Expression = Annotated[str, Field(max_length=2000), AfterValidator(_check_expression)]
