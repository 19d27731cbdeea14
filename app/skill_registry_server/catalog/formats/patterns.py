"""Finds the regular expressions that JavaScript, in Unicode mode, and Python read as the registry does."""

import re

_ESCAPE = r"\\[\\^$.*+?()\[\]{}|/nrtf]|\\x[0-9a-fA-F]{2}|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}"
_MEMBER = rf"(?:(?!&&|~~|\|\|)[^\\\[\]-]|\\-|{_ESCAPE})"
_REPEAT = r"(?:[*+?]|\{[0-9]{1,6}(?:,[0-9]{0,6})?\})\??"
_LITERAL = r"[^\\^$.*+?(\[\]{}|]"
_CLASS_OR_ESCAPE = re.compile(r"\[(?:\\.|[^\\\]])*+\]?|\\.", re.DOTALL)
_NEEDLESSLY_ESCAPED = frozenset(" !\"#%&',:;=@_`~")


def _members(*sets: str) -> str:
    member = "|".join([rf"{_MEMBER}-{_MEMBER}(?:-(?!-))?", _MEMBER, *sets])
    return rf"-?(?:{member})++-?\]"


def _grammar(atoms: str, assertions: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?:{_LITERAL}|{_ESCAPE}|{atoms})(?:{_REPEAT})?|{assertions}|\((?:\?:)?)*+")


_ANY_SET, _WORD_SET = r"\\[dwsDWS]", r"\\[dw]"
_COMPILES = _grammar(rf"\.|{_ANY_SET}|\[\^?+{_members(_ANY_SET)}", r"[\^$|]|\\[bB]|\(\?[=!]")
# Engines differ on `.` and `\s`. Python's `\d` and `\w` match more, which is harmless unless negated.
_MATCHES_NO_LESS = _grammar(rf"{_WORD_SET}|\[(?!\^){_members(_WORD_SET)}|\[\^{_members()}", r"[\^$|]")


def portable_pattern(pattern: str, *, enforced: bool = False) -> str | None:
    """A valid pattern as every engine can compile it, or None.

    If it is to be `enforced`, each engine must also match all that the registry's does.
    """
    pattern = _CLASS_OR_ESCAPE.sub(_unescape, pattern)
    return pattern if (_MATCHES_NO_LESS if enforced else _COMPILES).fullmatch(pattern) else None


def _unescape(match: re.Match[str]) -> str:
    """Drop each backslash before a character that needs none, which Unicode mode refuses."""
    if match[0] == r"\-":
        return "-"
    return re.sub(r"\\(.)", lambda each: each[1] if each[1] in _NEEDLESSLY_ESCAPED else each[0], match[0])
