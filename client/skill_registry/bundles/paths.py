"""Which paths a bundle may hold."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import PurePosixPath

MANIFEST_NAMES = ("skill.yaml", "skill.yml", "skill.json")
INSTRUCTIONS_NAME = "skill.md"

_IGNORED = re.compile(
    r"\.git|\.hg|\.svn|\.envrc|\.env(\.(?!example$|sample$|template$).*)?"
    r"|__macosx|\._.*|\.ds_store|thumbs\.db|desktop\.ini"
    r"|__pycache__|.*\.pyc|\.venv|\.(mypy|pytest|ruff)_cache|node_modules",
    re.IGNORECASE,
)


class BundleError(ValueError):
    """These files are not a valid skill. The message says why."""


class BundleTooLarge(BundleError):
    pass


def is_ignored(path: str) -> bool:
    """Whether bundles ignore this path: version control, credentials, and litter from systems and tools."""
    return any(_IGNORED.fullmatch(part) for part in path.split("/"))


def marks_a_skill(name: str) -> bool:
    return name.lower() in (*MANIFEST_NAMES, INSTRUCTIONS_NAME)


def clean_path(name: str) -> str:
    """Normalise a path, whichever system wrote it. Rejects one that could escape its folder."""
    path = unicodedata.normalize("NFC", name).replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    shown = repr(name[:200])
    # Windows drops trailing dots and spaces, so ".. " is a parent folder too.
    if path.startswith("/") or any(not part.strip(". ") or re.match(r"[A-Za-z]:", part) for part in parts):
        raise BundleError(f"The path {shown} escapes its folder. Use relative paths without `..`.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in path):
        raise BundleError(f"The path {shown} holds a control character, or is not UTF-8. Rename the file.")
    if len(path) > 1024 or len(parts) > 32 or any(len(part.encode()) > 255 for part in parts):
        raise BundleError(f"The path {shown} is too long: at most 32 names of 255 bytes, and 1,024 in all.")
    return "/".join(parts)


def check_distinct(paths: Collection[str]) -> None:
    """Reject paths that would overwrite each other on macOS or Windows."""
    seen: dict[str, str] = {}
    for path in paths:
        if (other := seen.setdefault(path.casefold(), path)) != path:
            raise BundleError(f"{other!r} and {path!r} differ only in letter case. Rename one.")
    for folded, path in seen.items():
        for parent in PurePosixPath(folded).parents:
            if str(parent) in seen:
                raise BundleError(f"{seen[str(parent)]!r} is a file, and also a folder of {path!r}.")


def skill_folders(paths: Collection[str]) -> dict[str, list[str]]:
    """The paths in each skill's folder, by that folder's prefix. A nested SKILL.md is one of its files."""
    marked = {path[: path.rfind("/") + 1] for path in paths if marks_a_skill(path.rpartition("/")[2])}
    folders: dict[str, list[str]] = {}
    for path in sorted(paths):
        prefixes = ["", *(path[: slash.end()] for slash in re.finditer("/", path))]
        outermost = next((prefix for prefix in prefixes if prefix in marked), None)
        if outermost is not None:
            folders.setdefault(outermost, []).append(path)
    return folders
