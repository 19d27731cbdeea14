"""`skill-registry test`: runs a skill's samples and boundary inputs in real workers, and checks the results."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from skill_registry_server.core import jsontext
from skill_registry_server.host.boundaries import boundary_arguments
from skill_registry_server.host.environment import ProcessLimits
from skill_registry_server.host.local import Unreadable, read_local
from skill_registry_server.host.outcomes import CallFailed
from skill_registry_server.host.runner import Code, Runner
from skill_registry_server.manifest.expressions.rules import broken_rules
from skill_registry_server.manifest.fields import Level
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.validation.arguments import ArgumentChecker
from skill_registry_server.validation.validator import Validator


@dataclass(frozen=True)
class CheckResult:
    skill: str
    case: str
    verdict: Literal["passed", "failed", "skipped"]
    detail: str = ""
    arguments: dict[str, Any] | None = None


async def check_folder(
    path: Path, limits: ProcessLimits, context: dict[str, Any], *, writes: bool
) -> list[CheckResult]:
    results = []
    for skill in read_local(path):
        if isinstance(skill, Unreadable):
            results.append(CheckResult(skill.label, "manifest", "failed", skill.problem))
        elif skill.manifest.entry:
            boundaries = writes or skill.manifest.permission_level is Level.READ
            code = Code(skill.manifest, skill.files)
            results += [each async for each in _check_skill(code, limits, context, boundaries=boundaries)]
            if not boundaries:
                reason = "Its level is not `read`, and made-up inputs could do harm. --writes sends them."
                results.append(CheckResult(skill.manifest.id, "boundary inputs", "skipped", reason))
    nothing = "There is no @skill function, and no manifest with an `entry`."
    return results or [CheckResult(str(path), "manifest", "failed", nothing)]


async def _check_skill(
    code: Code, limits: ProcessLimits, context: dict[str, Any], *, boundaries: bool
) -> AsyncIterator[CheckResult]:
    """Run the cases. A sample must succeed. A boundary input may also be refused, but must not crash the skill."""
    manifest, runner = code.manifest, Runner(code, limits)
    output = Validator(manifest.output or True)
    try:
        await runner.start()
        yield CheckResult(manifest.id, "import", "passed")
        for case, arguments, is_sample in _cases(manifest, boundaries):
            outcome = await runner.call(jsontext.encode(arguments), jsontext.encode(context))
            if outcome.code == "ok":
                scope = {"arguments": arguments, "result": outcome.data}
                errors = [f"output {error}" for error in output.errors(outcome.data)]
                errors += [f"broke `{rule.check}`" for rule in broken_rules(manifest.postconditions, scope)]
                passed, detail = not errors, "; ".join(errors)
            else:
                passed, detail = outcome.code in ("refused", "failed") and not is_sample, str(outcome)
            yield CheckResult(manifest.id, case, "passed" if passed else "failed", detail, arguments)
            if outcome.code == "time_limit":
                yield CheckResult(manifest.id, "the rest", "skipped", "Each could take as long.")
                break
    except CallFailed as failed:
        yield CheckResult(manifest.id, "import", "failed", str(failed))
    finally:
        runner.close()


def _cases(manifest: Manifest, boundaries: bool) -> Iterator[tuple[str, dict[str, Any], bool]]:
    """Yield the distinct arguments that the registry would accept, with its defaults filled in."""
    checker = ArgumentChecker(manifest.parameters)
    samples = [
        (f"sample {number}", example.output)
        for number, example in enumerate(manifest.examples, 1)
        if example.output is not None
    ]
    boundary_cases = boundary_arguments(manifest.parameters or {}, samples[0][1] if samples else None)
    seen = set()
    for position, (case, proposed) in enumerate([*samples, *(boundary_cases if boundaries else ())]):
        checked = checker.check(proposed)
        if not checked.errors and (key := jsontext.canonical(checked.arguments)) not in seen:
            seen.add(key)
            yield case, checked.arguments, position < len(samples)
