"""Files and settings as editors, PowerShell and CRLF `.env` files give them."""

import json

import pytest
import sqlalchemy as sa

from skill_registry.address import locate
from skill_registry_server.access.keys import Keys
from skill_registry_server.core.settings import read_settings
from tests.support.command_line import command
from tests.support.servers import ADMIN_TOKEN, DEFAULTS
from tests.support.world import ok, version_path

KEY = DEFAULTS["secret_key"]


def test_utf_16_files_give_the_same_skills(world, tmp_path):
    api = {
        "openapi": "3.1.0",
        "info": {"title": "Pets"},
        "paths": {"/pets": {"get": {"summary": "列出宠物"}}},
    }
    files = {
        "api.json": json.dumps(api, ensure_ascii=False),
        "skills/greet.yaml": "id: greet\nversion: 1.0.0\ndescription: 问候\ninstructions: Say hello.\n",
        "skills/notes/SKILL.md": "---\nname: notes\ndescription: 便条\n---\nBe brief.\n",
    }

    def register(encoding, newline):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding, newline=newline)
        imported = command(
            world, "import", "openapi", tmp_path / "api.json", "--base-url", world.executor.url
        )
        return imported[1] + command(world, "register", tmp_path / "skills")[1]

    manifests = [ok(world.author.get(version_path(each)))["manifest"] for each in register("utf-16", "\r\n")]
    assert [each["description"] for each in manifests] == ["列出宠物", "便条", "问候"]
    assert [each["outcome"] for each in register("utf-8", "\r")] == ["unchanged"] * 3


def test_settings_are_read_in_any_case_and_without_stray_spaces(monkeypatch):
    given = {
        "LOG_LEVEL": "WARN\r",
        "IDLE_POLICY": " Disable",
        "ADMIN_TOKEN": f"\ufeff{ADMIN_TOKEN}\r",
        "CHAT_KEY": "key\r",
        "PUBLIC_URL": "\r",
        "SECRET_KEY": "\r",
        "MAX_DEPTH": "9 \r",
    }
    for name, value in given.items():
        monkeypatch.setenv(f"SKILL_REGISTRY_{name}", value)
    settings = read_settings()
    assert (settings.log_level, settings.idle_policy, settings.max_depth) == ("warning", "disable", 9)
    assert (settings.admin_token.get_secret_value(), settings.chat_key.get_secret_value()) == (
        ADMIN_TOKEN,
        "key",
    )
    assert (settings.public_url, settings.secret_key) == (None, None)


def test_the_client_reads_a_saved_token_and_a_padded_url(monkeypatch, tmp_path):
    (tmp_path / "admin-token").write_text("token\r\n", "utf-16")
    monkeypatch.delenv("SKILL_REGISTRY_TOKEN", raising=False)
    monkeypatch.setenv("SKILL_REGISTRY_ADMIN_TOKEN", "\r")
    monkeypatch.setenv("SKILL_REGISTRY_DATA_DIR", f"{tmp_path}\r")
    monkeypatch.setenv("SKILL_REGISTRY_URL", "http://localhost:1/\r")
    assert (locate().url, locate().token) == ("http://localhost:1", "token")


def test_a_carriage_return_does_not_make_another_key(start):
    first = start(secret_key=f"{KEY}\r")
    assert first.server.query(sa.text("SELECT key_check FROM registry")) == [(Keys(KEY).check,)]


@pytest.mark.parametrize("key", [KEY, f"{KEY}\r"])
def test_secrets_that_were_sealed_with_a_carriage_return_still_open(start, monkeypatch, key):
    with monkeypatch.context() as like_0_1_0:
        like_0_1_0.setattr("skill_registry_server.access.keys.trim", lambda value: value)
        old = start(secret_key=f"{KEY}\r")
    ok(old.author.put("/v1/teams/shop/secrets/api", json={"value": "a secret value", "hosts": ["127.0.0.1"]}))
    old.publish(executor={"url": old.executor.on("/x", {}), "auth": {"secret": "api"}})
    token = old.agent.token

    new = start(secret_key=key)
    ok(new.client(token=token).invoke("order_status"))
    assert new.executor.requests[-1].headers["Authorization"] == "Bearer a secret value"
