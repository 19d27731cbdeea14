import json
from pathlib import Path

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
