"""Whether a model can tell from the prose when to choose the skill, and when not to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.lint.text import (
    HAN,
    MAX_ITEMS,
    OPENING,
    excerpt,
    sentences,
    stem,
    terms,
    words,
)
from skill_registry_server.manifest.model import Manifest

# Every example is compared with every exclusion, so only this much of each is.
_MAX_COMPARED = 300

_EMPTY_TERMS = terms(
    """tool tools skill helper utility function api service plugin general generic various misc miscellaneous
    stuff things anything everything something data information info task tasks handle process manage help
    helps useful related operations requests all any kinds other etc todo tbd description perform provide"""
)
_EMPTY_HAN = re.compile(
    "工具|技能|助手|通用|各种|各类|相关|处理|问题|事情|数据|信息|任务|功能|操作|用于|帮助|等等"
)
_BOASTS = re.compile(
    r"\b(?:world[- ]class|best[- ]in[- ]class|cutting[- ]edge|state[- ]of[- ]the[- ]art|industry[- ]leading"
    r"|revolutionary|game[- ]chang\w+|unparalleled|unmatched|amazing|incredible|effortlessly|supercharge"
    r"|blazing(?:ly)?[- ]fast|one[- ]stop|all[- ]in[- ]one|(?:the|your) ultimate|world's (?:best|leading)"
    r"|(?:an?|most|very|extremely) powerful|best (?:tool|skill|plugin)|better than (?:any|all|every) other)\b"
    r"|功能强大|强大的|最强|业界领先|行业领先|世界一流|一站式|万能|无所不能|革命性|颠覆性|极致|神器"
)
_SYNONYMS = {
    word: family
    for family, line in enumerate(
        (
            "get fetch retrieve obtain find search lookup query check locate view show track trace see seek",
            "create make generate build produce add compose construct",
            "delete remove erase drop purge destroy discard clear wipe",
            "update modify change edit alter revise amend adjust",
            "cancel abort revoke stop terminate void annul",
            "send dispatch deliver transmit forward post",
            "parcel package shipment delivery consignment courier",
            "查询 查找 查看 搜索 检索 获取 查阅 搜寻 寻找 查一下 追踪 跟踪",
            "创建 新建 生成 建立 新增 添加 制作",
            "删除 移除 清除 去掉 删掉 清空 销毁",
            "修改 更新 更改 变更 编辑 调整 改动",
            "取消 撤销 撤回 终止 作废 中止",
            "快递 包裹 物流 运单 快件 邮包",
        )
    )
    for word in map(stem, line.split())
}
_HAN_SYNONYM = re.compile("|".join(word for word in _SYNONYMS if not word.isascii()))
_MIN_SYNONYMS = 4
_LIST_SEPARATOR = re.compile(r"[,/|，、]| or | and |或者?|和")
_EXCLUSION = re.compile(
    r"\b(?:not (?:for|when|to be used|intended|suitable)|(?:do not|don't|never) (?:use|call|trigger))\b"
    r"|不适用|不用于|不要用|不要使用|请勿|不负责|不处理"
)


def check(manifest: Manifest) -> Iterator[Finding]:
    description = manifest.description[:OPENING].lower()
    yield from _vagueness(manifest, description)
    yield from _advertising(description)
    yield from _piled_synonyms("/description", description)
    for index, trigger in enumerate(manifest.when_to_use[:MAX_ITEMS]):
        yield from _piled_synonyms(f"/when_to_use/{index}", trigger[:_MAX_COMPARED].lower())
    if not manifest.when_not_to_use and not _EXCLUSION.search(description):
        yield Finding(
            code="no_when_not_to_use",
            severity="info",
            pointer="/when_not_to_use",
            message="Nothing says when to leave this skill alone. "
            "Add `when_not_to_use`, with the nearest requests that belong to another skill.",
        )
    yield from _excluded_examples(manifest)


def _vagueness(manifest: Manifest, description: str) -> Iterator[Finding]:
    content = terms(_EMPTY_HAN.sub(" ", description)) - _EMPTY_TERMS
    if len(content) < 2:
        problem = "says too little for a model to choose by"
    elif content <= terms(manifest.id) and not manifest.when_to_use:
        problem = "only repeats the name"
    else:
        return
    yield Finding(
        code="vague_description",
        pointer="/description",
        message=f"{excerpt(manifest.description)} {problem}. Say which requests it is for, and what it returns.",
    )


def _advertising(description: str) -> Iterator[Finding]:
    if boast := _BOASTS.search(description):
        yield Finding(
            code="advertising_description",
            pointer="/description",
            message=f"{excerpt(boast[0])} is praise, which draws requests away from skills that fit better. "
            "Drop it, and say when to use this one.",
        )


def _piled_synonyms(pointer: str, text: str) -> Iterator[Finding]:
    for sentence in sentences(text):
        items = _LIST_SEPARATOR.split(sentence)
        if len(items) < _MIN_SYNONYMS:
            continue
        families: dict[int, dict[str, str]] = defaultdict(dict)
        for position, item in enumerate(items):
            # In a pile the words stand nearly alone; in "get users, find orders" each has its own object.
            item_words = words(item) + _HAN_SYNONYM.findall(item)
            is_bare = len(words(item)) + len(re.findall(f"[{HAN}]", item)) / 3 <= 1
            for word in item_words if is_bare or position in (0, len(items) - 1) else ():
                if (family := _SYNONYMS.get(stem(word))) is not None:
                    families[family][stem(word)] = word
        for pile in families.values():
            if len(pile) >= _MIN_SYNONYMS:
                yield Finding(
                    code="piled_synonyms",
                    pointer=pointer,
                    message=f"{excerpt(', '.join(pile.values()))} say the same thing, and blur where the skill "
                    "ends. Keep one, and put other phrasings in `examples`.",
                )
                return


def _excluded_examples(manifest: Manifest) -> Iterator[Finding]:
    if not (manifest.examples and manifest.when_not_to_use):
        return
    # Words that the skill also claims, such as its subject, tell nothing about which side an example is on.
    claims = [manifest.id, manifest.description, *manifest.when_to_use[:MAX_ITEMS]]
    claimed = terms(" ".join(text[:OPENING] for text in claims if not _EXCLUSION.search(text.lower())))
    exclusions = manifest.when_not_to_use[:MAX_ITEMS]
    distinctive = [terms(exclusion[:_MAX_COMPARED]) - claimed for exclusion in exclusions]
    by_term: dict[str, list[int]] = defaultdict(list)
    for position, own_terms in enumerate(distinctive):
        for term in own_terms:
            by_term[term].append(position)
    for index, example in enumerate(manifest.examples[:MAX_ITEMS]):
        example_terms = terms(example.input[:_MAX_COMPARED])
        shared = Counter(position for term in example_terms for position in by_term.get(term, ()))
        alike = [position for position, count in shared.items() if count / len(distinctive[position]) >= 0.6]
        if alike:
            yield Finding(
                code="example_is_excluded",
                pointer=f"/examples/{index}/input",
                message=f"{excerpt(example.input)} reads like {excerpt(exclusions[min(alike)])} in "
                "`when_not_to_use`. Move the example to the skill that it is for, or narrow the exclusion.",
            )
