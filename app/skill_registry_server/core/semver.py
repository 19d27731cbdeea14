"""SemVer versions and npm-style ranges."""

import re
from functools import lru_cache
from typing import NamedTuple

import semantic_version

MAX_LENGTH = 128


class Version(NamedTuple):
    """Orders by SemVer precedence. Build metadata is no part of it."""

    major: int
    minor: int
    patch: int
    is_release: bool
    prerelease: tuple[tuple[bool, int, str], ...]

    def __str__(self) -> str:
        label = ".".join(text for _, _, text in self.prerelease)
        return f"{self.major}.{self.minor}.{self.patch}" + (f"-{label}" if label else "")


@lru_cache(maxsize=4096)
def parse_version(text: str) -> Version:
    try:
        if len(text) > MAX_LENGTH or not text.isascii() or text != text.strip():
            raise ValueError
        parsed = semantic_version.Version(text)
    except ValueError:
        raise ValueError(
            f"{text[:MAX_LENGTH]!r} is not a SemVer version; write three numbers, like 1.4.0"
        ) from None
    labels = tuple((False, int(p), p) if p.isdigit() else (True, 0, p) for p in parsed.prerelease)
    return Version(parsed.major, parsed.minor, parsed.patch, not labels, labels)


@lru_cache(maxsize=4096)
def _spec(versions: str) -> semantic_version.NpmSpec:
    # npm allows spaces after an operator, which the library does not.
    text = re.sub(r"([<>=~^]) ", r"\1", " ".join(versions.split()))
    text = re.sub(r"(?<=[0-9A-Za-z])\+[0-9A-Za-z.-]+", "", text)  # Build metadata tells no versions apart.
    try:
        if len(text) > MAX_LENGTH or not text.isascii():
            raise ValueError
        return semantic_version.NpmSpec(text)
    except (ValueError, AttributeError):
        raise ValueError(
            f"{versions[:MAX_LENGTH]!r} is not a version or range; write one like 1.4.0, ^1.4 or >=1.2 <3"
        ) from None


def check_range(versions: str) -> str:
    _spec(versions)
    return versions


@lru_cache(maxsize=16384)
def satisfies(version: Version, versions: str) -> bool:
    """Whether the version is in the range. As in npm, a pre-release is only in a range that names one."""
    return bool(_spec(versions).match(semantic_version.Version(str(version))))


def satisfies_as_release(version: Version, versions: str) -> bool:
    """Like `satisfies`, but a pre-release also counts wherever its release would."""
    return satisfies(version, versions) or satisfies(
        version._replace(is_release=True, prerelease=()), versions
    )
