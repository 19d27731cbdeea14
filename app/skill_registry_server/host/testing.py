"""`skill-registry test`: runs a skill's samples and boundary inputs in real workers, and then its own tests."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skill_registry_server.core import jsontext
from skill_registry_server.core.messages import clip
from skill_registry_server.host.boundaries import boundary_arguments
from skill_registry_server.host.environment import ProcessLimits
from skill_registry_server.host.folder_checks import (
    Sample,
    Verdict,
    find_samples,
    find_tests,
    read_sample,
    run_test,
)
from skill_registry_server.host.local import LocalSkill, Unreadable, read_local
from skill_registry_server.host.outcomes import CallFailed, CallOutcome
from skill_registry_server.host.results import read_result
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
    verdict: Verdict
    detail: str = ""
    arguments: dict[str, Any] | None = None


async def check_folder(
    path: Path, limits: ProcessLimits, context: dict[str, Any], *, writes: bool
) -> list[CheckResult]:
    results = []
    folders: dict[object, list[LocalSkill]] = {}  # the functions of one folder share its samples and tests
    for skill in read_local(path):
        if isinstance(skill, Unreadable):
            results.append(CheckResult(skill.label, "manifest", "failed", skill.problem))
        else:
            folders.setdefault(frozenset(skill.files.items()) or skill.label, []).append(skill)
    for skills in folders.values():
        codes = [Code(skill.manifest, skill.files) for skill in skills if skill.manifest.entry]
        for code in codes:
            boundaries = writes or code.manifest.permission_level is Level.READ
            results += [each async for each in _check_skill(code, limits, context, boundaries=boundaries)]
            if not boundaries:
                reason = "Its level is not `read`, and made-up inputs could do harm. --writes sends them."
                results.append(CheckResult(code.manifest.id, "boundary inputs", "skipped", reason))
        manifest, files = skills[0].manifest, skills[0].files
        for sample in find_samples(files) if codes else ():
            results.append(await _check_sample(codes, sample, limits, context))
        for test in find_tests(files):
            script = manifest.entry.script if manifest.entry else ""
            verdict, detail = await asyncio.to_thread(run_test, skills[0].folder, test, script, limits)
            results.append(CheckResult(manifest.id, test, verdict, detail))
    nothing = "There is no @skill function, no manifest with an `entry`, and no test."
    return results or [CheckResult(str(path), "manifest", "failed", nothing)]


async def _check_sample(
    codes: list[Code], sample: Sample, limits: ProcessLimits, context: dict[str, Any]
) -> CheckResult:
    """One of the folder's skills must give the sample's output: for its input, or else for one of the examples."""
    files, case = codes[0].files, str(sample.output or sample.input)
    try:
        given, expected = (read_sample(files, path) if path else None for path in sample)
    except ValueError as error:
        return CheckResult(codes[0].manifest.id, case, "failed", str(error))
    failure = CheckResult(codes[0].manifest.id, case, "failed", f"{sample.input} must hold an object.")
    for code in codes:
        manifest = code.manifest
        examples = [example.output for example in manifest.examples if example.output is not None]
        for arguments in [given] if sample.input else examples or [{}]:
            if not isinstance(arguments, dict):
                continue
            checked = ArgumentChecker(manifest.parameters).check(arguments)
            if checked.errors:
                cause = (
                    f"{sample.input} does not fit `parameters`" if sample.input else "It has no input sample"
                )
                if failure.arguments is None:
                    detail = f"{cause}: {'; '.join(map(str, checked.errors))}"
                    failure = CheckResult(manifest.id, case, "failed", detail)
                continue
            with closing(Runner(code, limits)) as runner:
                outcome = await runner.call(jsontext.encode(checked.arguments), jsontext.encode(context))
            errors = _result_errors(manifest, checked.arguments, outcome)
            if sample.output:
                errors = _differences(manifest, expected, outcome) or (errors if outcome.code == "ok" else [])
            if not errors:
                return CheckResult(manifest.id, case, "passed", arguments=checked.arguments)
            failure = CheckResult(manifest.id, case, "failed", "; ".join(errors), checked.arguments)
    return failure


def _differences(manifest: Manifest, expected: Any, outcome: CallOutcome) -> list[str]:
    """Compare a result with its sample, which may be the data or the function's whole envelope."""
    meant = read_result(expected, manifest.output)
    if outcome.code != "ok":
        return [] if (outcome.code, outcome.message) == (meant.code, meant.message) else [str(outcome)]
    forms = [expected, meant.data] if meant.code == "ok" else [expected]
    if jsontext.canonical(outcome.data) in map(jsontext.canonical, forms):
        return []
    return [
        f"It returned {clip(jsontext.dumps(outcome.data), 500)}, not {clip(jsontext.dumps(forms[-1]), 500)}"
    ]


def _result_errors(manifest: Manifest, arguments: dict[str, Any], outcome: CallOutcome) -> list[str]:
    if outcome.code != "ok":
        return [str(outcome)]
    broken = broken_rules(manifest.postconditions, {"arguments": arguments, "result": outcome.data})
    errors = [f"output {error}" for error in Validator(manifest.output or True).errors(outcome.data)]
    return errors + [f"broke `{rule.check}`" for rule in broken]


async def _check_skill(
    code: Code, limits: ProcessLimits, context: dict[str, Any], *, boundaries: bool
) -> AsyncIterator[CheckResult]:
    """Run the cases. A sample must succeed. A boundary input may also be refused, but must not crash the skill."""
    manifest, runner = code.manifest, Runner(code, limits)
    try:
        await runner.start()
        yield CheckResult(manifest.id, "import", "passed")
        for case, arguments, is_sample in _cases(manifest, boundaries):
            outcome = await runner.call(jsontext.encode(arguments), jsontext.encode(context))
            errors = _result_errors(manifest, arguments, outcome)
            passed = not errors or (outcome.code in ("refused", "failed") and not is_sample)
            yield CheckResult(
                manifest.id, case, "passed" if passed else "failed", "; ".join(errors), arguments
            )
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
