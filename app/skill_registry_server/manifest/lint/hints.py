"""Finds prose that promises a parameter which the schema lacks. A model would invent it."""

import re
from collections.abc import Iterator

from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.lint.nodes import ParameterNode
from skill_registry_server.manifest.lint.text import MAX_ITEMS, excerpt, has_han, sentences, terms, words
from skill_registry_server.manifest.model import Manifest

# A bare word before "parameter" is usually an adjective, so a name must be quoted or look like code.
_QUOTED = r"""[`'"“](\w{1,64})[`'"”]"""
_IDENTIFIER = r"(?<![\w.-])([a-z]{1,30}(?:_[a-z0-9]|[A-Z][a-z])\w{0,40})"
_NAME = f"(?:{_QUOTED}|{_IDENTIFIER})"
_NAMED = re.compile(
    rf"{_NAME} ?(?:parameter\b|argument\b|param\b|参数)"
    r"|(?:\b(?:[Pp]arameter|[Aa]rgument|[Pp]ass(?:ing)?(?: in)?|[Ss]pecify|[Ss]et) "
    rf"|参数 ?|传入 ?|指定 ?){_NAME}",
    re.ASCII,
)
_PROMISED = re.compile(
    r"\b(?:filter(?:s|ed|ing)?(?: \w{1,20}){0,2} by|optionally (?:specify|pass|give|provide)) ([\w -]{1,40})"
    r"|按照?(\w{2,8}?)(?:进行|来)?(?:筛选|过滤)|(?:可以?|支持)指定(\w{2,8})"
)
_MAY_HINT = re.compile("aram|rgument|[Pp]ass|pecify|[Ss]et |[Ff]ilter|ptionally|参数|传入|指定|筛选|过滤")
_ABOUT_ANOTHER_TOOL = re.compile(r"\b(?:tool|function|skill|endpoint)s?\b|接口|函数|工具|技能")
_CATCH_ALLS = terms("filter filters query criteria conditions options 条件 筛选 过滤")


def check(manifest: Manifest, nodes: list[ParameterNode]) -> Iterator[Finding]:
    # Later paragraphs tend to be tutorials, which speak of other tools' parameters.
    opening = manifest.description.strip().partition("\n\n")[0]
    texts = [("/description", opening), ("/fallback", manifest.fallback or "")]
    texts += [(f"/when_to_use/{index}", text) for index, text in enumerate(manifest.when_to_use[:MAX_ITEMS])]
    candidates = [
        (pointer, sentence)
        for pointer, text in texts
        for sentence in sentences(text)
        if _MAY_HINT.search(sentence) and not _ABOUT_ANOTHER_TOOL.search(sentence)
    ]
    if not candidates:
        return
    choices = [str(choice) for node in nodes for choice in node.schema.get("enum", ())]
    names = {"".join(words(name)) for name in [*(node.name for node in nodes), *choices]}
    covered = terms(" ".join([*(f"{node.name} {node.description}" for node in nodes), *choices]))
    for pointer, sentence in candidates:
        for hint in _NAMED.finditer(sentence):
            if "".join(words(hint[hint.lastindex or 0])) not in names:
                yield _finding(pointer, hint[0])
        # A Chinese word cannot be looked for among parameters that are described in English, or not at all.
        if has_han(sentence) and names != {""} and not has_han("".join(covered)):
            continue
        for hint in _PROMISED.finditer(sentence.lower()):
            subject = terms(hint[hint.lastindex or 0])
            if subject and covered.isdisjoint(subject | _CATCH_ALLS):
                yield _finding(pointer, hint[0])


def _finding(pointer: str, hint: str) -> Finding:
    return Finding(
        code="missing_parameter",
        pointer=pointer,
        message=f"{excerpt(hint)} hints at a parameter that does not exist, so a model will invent one. "
        "Add it to `parameters`, or reword the text.",
    )
