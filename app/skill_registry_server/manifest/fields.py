"""Field types that manifests and requests share."""

import re
import unicodedata
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator

from skill_registry_server.core.model import Syntax
from skill_registry_server.core.semver import check_range, parse_version


class Level(StrEnum):
    """A permission level: how much harm a call can do."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Level)}


def highest(*levels: Level) -> Level:
    return max(levels, key=_RANKS.__getitem__)


def skill_key(skill_id: str) -> str:
    """The form in which ids are compared: `a_b` and `a-b` are one skill."""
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


SkillId = Annotated[str, AfterValidator(_check_id)]
Name = Annotated[str, AfterValidator(_check_name)]
Tag = Annotated[str, AfterValidator(_check_tag)]
VersionText = Annotated[str, Syntax(lambda text: str(parse_version(text)))]
VersionRange = Annotated[str, Syntax(check_range)]
