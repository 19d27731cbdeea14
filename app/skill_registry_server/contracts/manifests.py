"""The changes between two manifests, each with the version step that it needs."""

from collections.abc import Iterator
from typing import Any

from skill_registry_server.contracts.changes import ContractChange, VersionBump, reworded
from skill_registry_server.contracts.gaps import below, show
from skill_registry_server.contracts.schemas import ARGUMENTS, CONTEXT, OUTPUT, schema_changes
from skill_registry_server.core import jsontext
from skill_registry_server.manifest.model import Manifest, Rule

_PROSE = ("description", "fallback", "instructions")
_TRIGGERS = ("when_to_use", "when_not_to_use", "invariants")
# Every other field is a setting, and needs a patch.
_NO_SETTINGS = {
    *("id", "version", "owner", "changelog", "examples", "parameters", "output", "context"),
    *("requires", "postconditions", "permission_level", "requires_approval", *_PROSE, *_TRIGGERS),
}
_NO_ARGUMENTS = {"type": "object"}


def diff_manifests(old: Manifest, new: Manifest) -> list[ContractChange]:
    """The gravest changes come first."""
    changes = [
        *_contract_changes(old, new),
        *_access_changes(old, new),
        *_text_changes(old, new),
        *_example_changes(old, new),
        *_setting_changes("", _settings(old), _settings(new)),
    ]
    return sorted(changes, key=lambda change: -change.step.rank)


def _contract_changes(old: Manifest, new: Manifest) -> Iterator[ContractChange]:
    if old.is_callable != new.is_callable:
        kind = "something to call" if new.is_callable else "instructions to read"
        yield ContractChange(step=VersionBump.MAJOR, path="executor", message=f"The skill is now {kind}.")
    for name, direction in ("parameters", ARGUMENTS), ("context", CONTEXT):
        before, after = (getattr(manifest, name) or _NO_ARGUMENTS for manifest in (old, new))
        yield from schema_changes(before, after, name, direction)
    if old.output is not None and new.output is not None:
        yield from schema_changes(old.output, new.output, "output", OUTPUT)
    elif old.output is not None:
        yield ContractChange(
            step=VersionBump.MAJOR, path="output", message="`output` was dropped, so no result is promised."
        )
    elif new.output is not None:
        yield ContractChange(step=VersionBump.MINOR, path="output", message="`output` is new.")
    yield from _rule_changes(
        "postconditions", old.postconditions, new.postconditions, VersionBump.MINOR, VersionBump.MAJOR
    )


def _access_changes(old: Manifest, new: Manifest) -> Iterator[ContractChange]:
    before, after = old.permission_level, new.permission_level
    if after.rank > before.rank:
        message = f"`permission_level` rose from {before} to {after}, which present grants may not reach."
        yield ContractChange(step=VersionBump.MAJOR, path="permission_level", message=message)
    elif after != before:
        message = f"`permission_level` fell from {before} to {after}."
        yield ContractChange(step=VersionBump.PATCH, path="permission_level", message=message)
    if new.requires_approval and not old.requires_approval:
        yield ContractChange(
            step=VersionBump.MAJOR, path="requires_approval", message="Each call now waits for approval."
        )
    elif old.requires_approval and not new.requires_approval:
        yield ContractChange(
            step=VersionBump.PATCH, path="requires_approval", message="Calls no longer wait for approval."
        )
    yield from _rule_changes("requires", old.requires, new.requires, VersionBump.MAJOR, VersionBump.MINOR)


def _rule_changes(
    path: str, old: list[Rule], new: list[Rule], added: VersionBump, removed: VersionBump
) -> Iterator[ContractChange]:
    before, after = ({rule.check: rule.message for rule in rules} for rules in (old, new))
    for check, message in after.items():
        if check not in before:
            yield ContractChange(step=added, path=path, message=f"`{path}` has the new rule {show(check)}.")
        elif message != before[check]:
            yield ContractChange(
                step=VersionBump.PATCH, path=path, message=f"The rule {show(check)} has another message."
            )
    for check in before:
        if check not in after:
            yield ContractChange(step=removed, path=path, message=f"`{path}` lost the rule {show(check)}.")


def _text_changes(old: Manifest, new: Manifest) -> Iterator[ContractChange]:
    for name in _PROSE:
        if getattr(old, name) != getattr(new, name):
            yield reworded(name, getattr(old, name), getattr(new, name))
    # One letter can turn a trigger ("paid", "laid"), so no change to one passes for a typo.
    for name in _TRIGGERS:
        before, after = getattr(old, name), getattr(new, name)
        if before != after:
            same = {" ".join(line.split()) for line in before} == {" ".join(line.split()) for line in after}
            yield ContractChange(
                step=VersionBump.PATCH if same else VersionBump.MAJOR,
                path=name,
                message=f"`{name}` was rearranged." if same else f"`{name}` changed.",
                before="\n".join(before) or None,
                after="\n".join(after) or None,
            )


def _example_changes(old: Manifest, new: Manifest) -> Iterator[ContractChange]:
    if old.examples == new.examples:
        return
    growth = len(new.examples) - len(old.examples)
    texts = [[jsontext.dumps(e.model_dump(exclude_none=True)) for e in each.examples] for each in (old, new)]
    in_both = set(texts[0]) & set(texts[1])
    before, after = ("\n".join(text for text in each if text not in in_both) or None for each in texts)
    what = f"gained {growth}" if growth > 0 else f"lost {-growth}" if growth else "was corrected"
    step = VersionBump.MINOR if growth > 0 else VersionBump.PATCH
    yield ContractChange(
        step=step, path="examples", message=f"`examples` {what}.", before=before, after=after
    )


def _settings(manifest: Manifest) -> dict[str, Any]:
    """Includes stored fields that this release does not know, so that dropping one shows."""
    fields = manifest.model_dump(mode="json", exclude_none=True)
    if manifest.unsupported:
        fields |= manifest.document()
    return {name: value for name, value in fields.items() if name not in _NO_SETTINGS}


def _setting_changes(parent: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[ContractChange]:
    for name in old | new:
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        path = below(parent, name).removeprefix(".")
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _setting_changes(path, before, after)
        elif parent == "files":
            what = "changed" if before and after else "added" if after else "removed"
            yield ContractChange(
                step=VersionBump.PATCH, path=path, message=f"The file {show(name)} was {what}."
            )
        else:
            was, now = ("none" if value is None else show(value) for value in (before, after))
            message = f"`{path}` changed from {was} to {now}."
            yield ContractChange(
                step=VersionBump.PATCH, path=path, message=message, before=_text(before), after=_text(after)
            )


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else jsontext.dumps(value)
