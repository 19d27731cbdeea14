import httpx

GREETER = '''
import os
from skill_registry import skill

@skill
def greet(name: str) -> str:
    """Greets someone."""
    return os.environ["GREETING"] + name + {ending!r}
'''


def test_the_folder_runs_as_it_is_now(start_host, write):
    url = start_host(
        write("greet.py", GREETER.format(ending="!")), "--dev", "--env", "GREETING", GREETING="Hi "
    )
    assert httpx.post(f"{url}/greet", json={"name": "you"}).json()["data"] == "Hi you!"
    write("greet.py", GREETER.format(ending="?"))
    assert httpx.post(url, json={"name": "you"}, headers={"Skill-Id": "greet"}).json()["data"] == "Hi you?"

    assert httpx.post(f"{url}/greet", json={}).status_code == 400
    assert httpx.post(f"{url}/greet", content=b"{").status_code == 400
    assert "/greet" in httpx.post(f"{url}/other").json()["message"]
    assert httpx.post(f"{url}/greet", json={"name": "x"}, headers={"Origin": "null"}).status_code == 401


def test_unsafe_options_are_refused(command, write):
    folder = write("greet.py", GREETER.format(ending="!"))
    assert "only on this machine" in command("host", folder, "--dev", "--host", "0.0.0.0").stderr
    assert "never passed" in command("host", folder, "--dev", "--env", "SKILL_REGISTRY_TOKEN").stderr
    assert "process list" in command("host", folder, "--token", "a-token").stderr
