import asyncio
import json
from pathlib import Path

import pytest

from skill_registry_server.host.environment import ProcessLimits
from skill_registry_server.host.testing import check_folder

EXAMPLES = Path(__file__).parents[2] / "examples" / "functions"


def results(done, verdict):
    return {
        (each["skill"], each["case"]): each for each in json.loads(done.stdout) if each["verdict"] == verdict
    }


def test_the_examples_pass(command):
    done = command("test", EXAMPLES, "--json")
    assert done.returncode == 0
    assert {skill for skill, _ in results(done, "passed")} == {
        "quote_shipping",
        "estimate_arrival",
        "count_keywords",
    }


def test_boundary_inputs_find_crashes_and_wrong_results(command, write):
    folder = write(
        "sums.py",
        '''
        from skill_registry import SkillError, skill

        @skill(permission_level="read", examples=[{"input": "Avg", "output": {"values": [2], "places": 1}}])
        def average(values: list[float], places: int) -> float:
            """Averages numbers."""
            if places < 0:
                raise SkillError("Places cannot be negative.")
            return round(sum(values) / len(values), places) if places else "whole"

        @skill(permission_level="write", examples=[{"input": "Drop it", "output": {"name": "a"}}])
        def drop_table(name: str):
            """Drops a table."""
            raise SkillError("Never.")
        ''',
    )
    done = command("test", folder, "--json")
    failed = results(done, "failed")
    assert done.returncode == 1
    assert set(failed) == {
        ("average", "values: 0 items"),
        ("average", "places: 0"),
        ("drop_table", "sample 1"),
    }
    assert failed["average", "values: 0 items"]["arguments"] == {"values": [], "places": 1}
    assert "ZeroDivisionError" in failed["average", "values: 0 items"]["detail"]
    assert ("average", "places: -1") in results(done, "passed")
    assert set(results(done, "skipped")) == {("drop_table", "boundary inputs")}


def test_a_skill_that_declares_no_level_gets_boundary_inputs_only_on_request(command, write):
    folder = write(
        "files.py",
        '''
        from skill_registry import skill

        @skill(examples=[{"input": "Clear it", "output": {"prefix": "old"}}])
        def delete_files(prefix: str):
            """Deletes the files whose names start with a prefix."""
            assert prefix, "Everything is gone."
        ''',
    )
    done = command("test", folder, "--json")
    assert (done.returncode, set(results(done, "skipped"))) == (0, {("delete_files", "boundary inputs")})
    assert command("test", folder, "--writes").returncode == 1


def test_a_folder_with_nothing_to_run_fails(command, write):
    assert (
        command("test", write("SKILL.md", "---\nname: notes\ndescription: Notes.\n---\nRead.")).returncode
        == 1
    )


def test_a_folders_samples_and_tests_are_run(command, write):
    write(
        "SKILL.yaml",
        "id: add_one\ndescription: Adds.\nparameters: {n: integer}\nentry: {script: run.py, method: run}",
    )
    write("run.py", "def run(n):\n    return {'status': 'success', 'data': {'sum': n + 1}}")
    for name, given, expected in [
        ("sample", '{"n": 1}', '{"sum": 3}'),
        ("data", '{"n": 1}', '{"sum": 2.0}'),
        ("envelope", '{"n": 2}', '{"status": "success", "data": {"sum": 3}}'),
        ("misfit", '{"n": []}', '{"sum": 2}'),
        ("broken", '{"n": 1}', '{"sum": '),
    ]:
        write(f"samples/input_{name}.json", given)
        write(f"samples/output_{name}.json", expected)
    write("tests/test_run.py", "from run import run\ndef test_sum():\n    assert run(1)['data']['sum'] == 3")
    write("tests/test_script.py", "if __name__ == '__main__':\n    raise SystemExit('It is wrong.')")
    folder = write("tests/test_right.py", "from run import run\ndef test_sum():\n    assert run(1)['data']")
    done = command("test", folder, "--json")
    failed = {case: each["detail"] for (_, case), each in results(done, "failed").items()}
    assert done.returncode == 1
    assert failed.pop("samples/output_sample.json") == 'It returned {"sum":2}, not {"sum":3}'
    assert "does not fit `parameters`" in failed.pop("samples/output_misfit.json")
    assert "cannot be read" in failed.pop("samples/output_broken.json")
    assert "assert 2 == 3" in failed.pop("tests/test_run.py")
    assert failed == {"tests/test_script.py": "It is wrong."}
    passed = {case for _, case in results(done, "passed")}
    assert {"samples/output_data.json", "samples/output_envelope.json", "tests/test_right.py"} <= passed


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        ("def test_page():\n    assert 'Notes.' in open('SKILL.md').read()", "passed"),
        ("import pytest\ndef test_later():\n    pytest.skip('No key.')", "skipped"),
        (
            "def test_sum():\n    return 1 == 2\nif __name__ == '__main__':\n    exit(not test_sum())",
            "failed",
        ),
        ("import sys\nsys.exit(0)", "passed"),
    ],
)
def test_a_test_gets_the_verdict_that_its_author_would_see(write, test, verdict):
    write("SKILL.md", "---\nname: notes\ndescription: Notes.\n---\nRead.")
    folder = write("tests/test_it.py", test)
    [result] = asyncio.run(check_folder(folder, ProcessLimits(), {}, writes=False))
    assert result.verdict == verdict, result.detail
