"""What a field of `Manifest` declares about itself, as `Annotated` metadata. Nested fields follow their parent."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Diff(Enum):
    """Which version bump a change to the field needs. Every field declares one."""

    IGNORED = auto()
    SETTING = auto()  # patch
    PROSE = auto()  # minor, or patch for a typo
    TRIGGERS = auto()  # major, or patch if the lines were only rearranged
    CUSTOM = auto()  # decided by the field's own code in contracts/manifests.py


class Text(Enum):
    """How the field's text is normalised. Line ends always become LF."""

    TRIMMED = auto()
    UNTRIMMED = auto()
    LINES = auto()  # a list of trimmed, non-empty strings, or one string in its place


class Trait(Enum):
    SCHEMA = auto()  # a JSON Schema, which may be written in shorthand
    FOR_PEOPLE = auto()  # never sent to agents, so lint does not search it for prompt injection
    IMPLEMENTATION = auto()  # affects what a call returns, so it can be why a canary fails
    UNHASHED = auto()  # left out of `source_hash`


@dataclass(frozen=True)
class Alias:
    """Another name under which the field may be written."""

    name: str


@dataclass(frozen=True)
class BareString:
    """An item of the list may be written as a string, which stands for `{key: string}`."""

    key: str


@dataclass(frozen=True)
class Restriction:
    """The field restricts calls. If its stored value cannot be read, `strictest` is used where there is one."""

    strictest: Any = None
