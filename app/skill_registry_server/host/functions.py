"""Finds a folder's decorated functions without running them, and derives their manifests on request."""

import ast
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skill_registry.bundles.paths import BundleError, is_ignored, marks_a_skill
from skill_registry_server.core import jsontext
from skill_registry_server.host.environment import authors_environment, python_command
from skill_registry_server.host.worker.describing import default_id
from skill_registry_server.manifest.fields import skill_key

IMPORT_SECONDS = 60


class SkillFunction(NamedTuple):
    id: str
    script: str
    method: str


def find_functions(folder: Path) -> list[SkillFunction]:
    functions: dict[str, SkillFunction] = {}
    for path in _scripts(folder):
        for function in _functions_in(path.read_bytes(), path.relative_to(folder).as_posix()):
            if (first := functions.setdefault(skill_key(function.id), function)) is not function:
                raise BundleError(
                    f"{first.script}:{first.method} and {function.script}:{function.method} are both "
                    f"`{function.id}`. Give one another id, with @skill(id=...)."
                )
    return list(functions.values())


def describe(folder: Path) -> list[dict[str, Any]]:
    """A manifest document for each function. This imports the scripts, in another process."""
    entries = [part for function in find_functions(folder) for part in (function.script, function.method)]
    if not entries:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "manifests.json")
        try:
            process = subprocess.run(
                [*python_command("describing"), str(folder.resolve()), str(output), *entries],
                cwd=scratch,
                env=authors_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=IMPORT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BundleError(f"Importing the scripts in {folder} took over {IMPORT_SECONDS} s.") from None
        if not output.exists():
            raise BundleError(f"Importing the scripts in {folder} ended Python, with {process.returncode}.")
        documents: list[dict[str, Any]] | str = jsontext.decode(output.read_bytes())
    if isinstance(documents, str):
        raise BundleError(documents)
    return documents


def _scripts(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names or any(map(marks_a_skill, names)):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not is_ignored(name))
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(".py"))


def _functions_in(source: bytes, script: str) -> Iterator[SkillFunction]:
    if b"skill_registry" not in source:
        return
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError) as error:
        raise BundleError(f"{script} is not valid Python: {error}.") from None
    members = [("", node) for node in body]
    members += [
        (f"{node.name}.", each) for node in body if isinstance(node, ast.ClassDef) for each in node.body
    ]
    for prefix, node in members:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for decorator in filter(_is_skill, node.decorator_list):
                skill_id = _given_id(decorator, script) or default_id(node.name)
                yield SkillFunction(skill_id, script, prefix + node.name)


def _is_skill(decorator: ast.expr) -> bool:
    name = ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)
    return name.rpartition(".")[2] == "skill"


def _given_id(decorator: ast.expr, script: str) -> str | None:
    for keyword in decorator.keywords if isinstance(decorator, ast.Call) else ():
        if keyword.arg == "id":
            # The host must learn which skills a folder holds without running its unreviewed code.
            if not isinstance(keyword.value, ast.Constant):
                raise BundleError(f"{script}, line {keyword.lineno}: write `id` as a plain string.")
            return str(keyword.value.value)
    return None
