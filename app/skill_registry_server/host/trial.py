"""Runs a skill's samples and boundary inputs in real workers, and judges what comes back."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from skill_registry_server.core import jsontext
from skill_registry_server.host.boundaries import boundary_arguments
from skill_registry_server.host.environment import Allowance
from skill_registry_server.host.local import Unreadable, read_local
from skill_registry_server.host.outcomes import Failed
from skill_registry_server.host.runner import Code, Runner
from skill_registry_server.manifest.expressions.rules import broken_rules
from skill_registry_server.manifest.fields import Level
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.validator import Validator


@dataclass(frozen=True)
class Result:
    skill: str
    case: str
    verdict: Literal["passed", "failed", "skipped"]
    detail: str = ""
    arguments: dict[str, Any] | None = None


async def try_folder(
    path: Path, allowance: Allowance, context: dict[str, Any], *, writes: bool
) -> list[Result]:
    results = []
    for skill in read_local(path):
        if isinstance(skill, Unreadable):
            results.append(Result(skill.label, "manifest", "failed", skill.problem))
        elif skill.manifest.entry:
            boundaries = writes or skill.manifest.permission_level is Level.READ
            code = Code(skill.manifest, skill.files)
            results += [each async for each in _try_out(code, allowance, context, boundaries=boundaries)]
            if not boundaries:
                reason = "Its level is not `read`, and made-up inputs could do harm. --writes sends them."
                results.append(Result(skill.manifest.id, "boundary inputs", "skipped", reason))
    nothing = "There is no @skill function, and no manifest with an `entry`."
    return results or [Result(str(path), "manifest", "failed", nothing)]


async def _try_out(
    code: Code, allowance: Allowance, context: dict[str, Any], *, boundaries: bool
) -> AsyncIterator[Result]:
    """A sample must succeed. A boundary input may also be refused, but must not crash the skill."""
    manifest, runner = code.manifest, Runner(code, allowance)
    output = Validator(manifest.output or True)
    try:
        await runner.start()
        yield Result(manifest.id, "import", "passed")
        for case, arguments, is_sample in _cases(manifest, boundaries):
            outcome = await runner.call(jsontext.encode(arguments), jsontext.encode(context))
            if outcome.code == "ok":
                scope = {"arguments": arguments, "result": outcome.data}
                faults = [f"output {fault}" for fault in output.faults(outcome.data)]
                faults += [f"broke `{rule.check}`" for rule in broken_rules(manifest.postconditions, scope)]
                yield Result(
                    manifest.id, case, "failed" if faults else "passed", "; ".join(faults), arguments
                )
            else:
                is_fine = outcome.code in ("refused", "failed") and not is_sample
                yield Result(manifest.id, case, "passed" if is_fine else "failed", str(outcome), arguments)
            if outcome.code == "time_limit":
                yield Result(manifest.id, "the rest", "skipped", "Each could take as long.")
                break
    except Failed as failed:
        yield Result(manifest.id, "import", "failed", str(failed))
    finally:
        runner.close()


def _cases(manifest: Manifest, boundaries: bool) -> Iterator[tuple[str, dict[str, Any], bool]]:
    """Only arguments that the registry would let through, with its defaults filled in, and each once."""
    checker = ArgumentChecker(manifest.parameters)
    samples = [
        (f"sample {number}", example.output)
        for number, example in enumerate(manifest.examples, 1)
        if example.output is not None
    ]
    edges = boundary_arguments(manifest.parameters or {}, samples[0][1] if samples else None)
    seen = set()
    for position, (case, proposed) in enumerate([*samples, *(edges if boundaries else ())]):
        checked = checker.check(proposed)
        if not checked.faults and (key := jsontext.canonical(checked.arguments)) not in seen:
            seen.add(key)
            yield case, checked.arguments, position < len(samples)
