import pytest

from skill_registry.address import locate
from skill_registry.connection import route
from skill_registry.errors import RegistryError


@pytest.fixture(autouse=True)
def saved_token(tmp_path, monkeypatch):
    for name in ("URL", "TOKEN", "ADMIN_TOKEN"):
        monkeypatch.delenv(f"SKILL_REGISTRY_{name}", raising=False)
    monkeypatch.setenv("SKILL_REGISTRY_DATA_DIR", str(tmp_path))
    (tmp_path / "admin-token").write_text("saved\n")


def test_the_default_is_the_local_server_with_its_saved_token():
    address = locate()
    assert (address.url, address.token) == ("http://127.0.0.1:8000", "saved")
    assert "saved" not in repr(address)


def test_options_beat_the_environment_which_beats_the_defaults(monkeypatch):
    monkeypatch.setenv("SKILL_REGISTRY_URL", "https://one.example/")
    monkeypatch.setenv("SKILL_REGISTRY_TOKEN", "first")
    assert (locate().url, locate().token) == ("https://one.example", "first")
    given = locate("https://two.example", "second")
    assert (given.url, given.token) == ("https://two.example", "second")


@pytest.mark.parametrize("url", ["http://localhost:9", "http://127.0.0.2", "http://[::1]:8000"])
def test_the_saved_token_goes_to_loopback(url):
    assert locate(url).token == "saved"


@pytest.mark.parametrize(
    "url",
    ["https://skills.example", "http://10.0.0.1", "http://127.0.0.1.example", "http://localhost@a.example"],
)
def test_the_admin_token_goes_nowhere_else(url, monkeypatch):
    monkeypatch.setenv("SKILL_REGISTRY_ADMIN_TOKEN", "from-the-environment")
    with pytest.raises(RegistryError, match="No token"):
        locate(url)


def test_an_empty_token_does_not_become_the_admins(monkeypatch):
    with pytest.raises(RegistryError, match="empty"):
        locate(token="")
    monkeypatch.setenv("SKILL_REGISTRY_TOKEN", "")
    with pytest.raises(RegistryError, match="empty"):
        locate()


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://a.example", "http://", "http://a.example:port"])
def test_a_bad_url_is_named(url):
    with pytest.raises(RegistryError, match="not a registry's URL"):
        locate(url, "token")


def test_a_value_stays_one_segment_of_its_path():
    assert route("skills", "a/b?c#d", "..", ".", "1.0.0") == "/v1/skills/a%2Fb%3Fc%23d/%2E%2E/%2E/1.0.0"
