"""The checks that a skill's folder brings along: the files in `samples/`, and the Python tests in `tests/`."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skill_registry_server.core.documents import load_document
from skill_registry_server.core.errors import RegistryError
from skill_registry_server.host.environment import ProcessLimits

TEST_SECONDS = 300
_SAMPLE = re.compile(r"(samples/[^/]*?)(?:input|output)([^/]*\.json)")
_TEST = re.compile(r"tests/(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py")
_NO_TESTS = (3, 5)  # pytest's exit codes, for a file that exits as it is imported and for one with no tests
_MAIN = re.compile(rb"^if __name__ *==", re.MULTILINE)
_MAX_DEPTH, _MAX_SHOWN = 64, 4000
Verdict = Literal["passed", "failed", "skipped"]


class Sample(NamedTuple):
    """The paths of a call's arguments and of its result. One of them may be missing."""

    input: str | None
    output: str | None


def find_samples(files: Mapping[str, bytes]) -> Iterator[Sample]:
    """Pair `samples/input_sample.json` with `samples/output_sample.json`, and others that are named alike."""
    for start, end in sorted({match.groups() for match in map(_SAMPLE.fullmatch, files) if match}):
        paths = (f"{start}{kind}{end}" for kind in ("input", "output"))
        yield Sample(*(path if path in files else None for path in paths))


def read_sample(files: Mapping[str, bytes], path: str) -> Any:
    try:
        return load_document(files[path], _MAX_DEPTH, exact=True)
    except RegistryError as error:
        raise ValueError(f"{path}: {error.detail}") from None


def find_tests(files: Mapping[str, bytes]) -> list[str]:
    return sorted(filter(_TEST.fullmatch, files))


def run_test(
    files: Mapping[str, bytes], path: str, script: str, limits: ProcessLimits
) -> tuple[Verdict, str]:
    """Run one test file on a copy of the folder, and say how it went. `script` is the skill's entry, if any."""
    with tempfile.TemporaryDirectory(prefix="skill-test-") as scratch:
        folder = Path(scratch, "skill")
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o700)
        environment = limits.environment(Path(scratch))
        # The working folder is for tests that import from their repository's root.
        roots = [
            folder,
            (folder / script).parent if script else folder,
            environment["PYTHONPATH"],
            Path.cwd(),
        ]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, map(str, roots)))
        code, output = _python(["-m", "pytest", "-qrs", "--tb=short", path], folder, environment)
        is_skipped = code == 0 and bool(re.search(r"^\d+ skipped", output, re.MULTILINE))
        # A script checks as it runs. Its `test_` functions may only return a verdict, which pytest ignores.
        if code in _NO_TESTS or (code == 0 and not is_skipped and _MAIN.search(files[path])):
            code, output = _python([path], folder, environment)
    if code == 0 and not is_skipped:
        return "passed", ""
    detail = output[-_MAX_SHOWN:].strip() or f"It ended with exit code {code}."
    return "skipped" if is_skipped else "failed", detail


def _python(arguments: list[str], folder: Path, environment: dict[str, str]) -> tuple[int, str]:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            [sys.executable, "-BXutf8", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.wait(TEST_SECONDS)
        except subprocess.TimeoutExpired:
            return 1, f"It was stopped after {TEST_SECONDS} s."
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return process.returncode, output.read()
