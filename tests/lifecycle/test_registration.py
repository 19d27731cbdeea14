import json

import pytest
import sqlalchemy as sa

from skill_registry_server.db.tables.skills import VersionRow
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.storage import to_stored
from tests.support.world import ok, refusal, version_path

pytestmark = pytest.mark.both_databases


YAML = """\
skill_id: invoice_lookup
version: 2.1.0
permission_level: read
description: 客户想核对发票金额时使用。
parameters:
  invoice_no: {type: string, description: 发票号码}
executor: {url: "http://invoices.invalid/lookup"}
"""


def test_the_same_content_again_changes_nothing_however_it_was_saved(world):
    first = ok(world.author.post("/v1/skills", content=YAML), 201)
    events = len(world.events())
    as_windows_saves_it = b"\xef\xbb\xbf" + YAML.replace("\n", "\r\n").encode()
    curl_default = {"Content-Type": "application/x-www-form-urlencoded"}
    for content in (as_windows_saves_it, json.dumps(first["manifest"])):
        again = ok(world.author.post("/v1/skills", content=content, headers=curl_default))
        assert again["source_hash"] == first["source_hash"]
    assert len(world.events()) == events


def test_bad_input_names_its_cause_and_stores_nothing(world):
    aliases = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
        f"{new}: &{new} [{', '.join(['*' + old] * 9)}]\n"
        for old, new in zip("abcdefghi", "bcdefghij", strict=True)
    )
    for content, status, cause in [
        ("id: x\nversion: [1\n", 422, "line"),
        (YAML + "version: 2.1.1\n", 422, "version"),
        (YAML.replace("2.1.0", "1.10"), 422, "1.10"),
        (YAML + "notes: a\0b\n", 422, "NUL"),
        (aliases, 413, "alias"),
        ("[" * 5000, 413, "deep"),
        (YAML + "notes: " + "x" * 2**20, 413, "bytes"),
        ("", 422, "manifest"),
    ]:
        response = world.author.post("/v1/skills", content=content)
        assert (response.status_code, response.headers["Content-Type"]) == (
            status,
            "application/problem+json",
        )
        assert cause in response.text
    assert ok(world.author.get("/v1/skills"))["items"] == []


def test_every_field_error_is_listed_with_its_pointer(world):
    manifest = world.manifest(description=" ", output={"$ref": "http://elsewhere.invalid/schema"})
    manifest["examples"] = [{"input": "Where is it?", "output": {"order_id": []}}]
    problem = ok(world.author.post("/v1/skills", json=manifest), 422)
    assert {error["pointer"].split("/")[1] for error in problem["errors"]} == {
        "description",
        "output",
        "examples",
    }


def test_new_content_voids_approvals_until_the_version_is_published(world):
    approved = world.approve(world.register())
    replaced = world.register(notes="Changed after the review.")
    assert (replaced["status"], replaced["approved_by"]) == ("in_review", [])
    assert refusal(world.author.post(f"{version_path(approved)}/publish")) == (409, "wrong_status")

    ok(world.author.post(f"{version_path(world.approve(replaced))}/publish"))
    for version in ("1.0.0", "1.0.0+build.2"):
        response = world.author.post("/v1/skills", json=world.manifest(version=version))
        assert refusal(response) == (409, "version_exists")


def test_a_cap_of_100_is_new_content_though_it_has_the_same_hash(world):
    uncapped = world.manifest()
    capped = world.manifest(executor=uncapped["executor"] | {"max_concurrency": 100})
    for manifest, cap in (uncapped, None), (capped, 100), (uncapped, None):
        record = ok(world.author.post("/v1/skills", json=manifest), 201)
        assert record["manifest"]["executor"].get("max_concurrency") == cap
    ok(world.author.post(f"{version_path(world.approve(record))}/publish"))
    assert refusal(world.author.post("/v1/skills", json=capped)) == (409, "version_exists")


def test_what_the_first_release_published_is_the_same_with_or_without_its_default_cap(world, monkeypatch):
    uncapped = world.manifest()
    executor = uncapped["executor"] | {"max_concurrency": 100}
    with monkeypatch.context() as first_release:
        first_release.setattr(Manifest, "document", to_stored)
        world.publish(executor=executor)
    for manifest in uncapped, world.manifest(executor=executor):
        ok(world.author.post("/v1/skills", json=manifest), 200)


@pytest.mark.parametrize(
    "statement",
    [
        sa.update(VersionRow).values(document="{}"),
        sa.update(VersionRow).values(status="draft"),
        sa.update(VersionRow).values(published_at=None),
        sa.text("DELETE FROM events"),
    ],
)
def test_the_database_itself_refuses_to_rewrite_history(world, statement):
    world.publish()

    async def attempt():
        async with world.server.registry.db.transaction() as session:
            await session.execute(statement)

    with pytest.raises(sa.exc.IntegrityError, match="immutable"):
        world.server.run(attempt())


def test_drafts_and_dry_runs(world):
    assert ok(world.author.post("/v1/skills?dry_run=true", json=world.manifest()))["status"] == "in_review"
    assert world.author.get("/v1/skills/order_status").status_code == 404

    draft = ok(world.author.post("/v1/skills?draft=true", json=world.manifest()), 201)
    assert ok(world.author.post("/v1/skills?draft=true", json=world.manifest()))["status"] == "draft"
    assert ok(world.author.post("/v1/skills", json=world.manifest()))["status"] == "in_review"
    for step, status in [
        ("withdraw", "draft"),
        ("withdraw", "draft"),
        ("submit", "in_review"),
        ("submit", "in_review"),
    ]:
        assert ok(world.author.post(f"{version_path(draft)}/{step}"))["status"] == status

    unfinished = world.register("get_invoice", executor=None)
    assert unfinished["status"] == "draft"
    assert "--executor" in unfinished["next_step"]
    assert refusal(world.author.post(f"{version_path(unfinished)}/submit")) == (409, "no_executor")


def test_an_id_belongs_to_its_first_team_and_spelling_until_it_is_transferred(world):
    world.publish("order-status")
    other = world.principal("other", ["author"], ["logistics"])
    assert refusal(other.post("/v1/skills", json=world.manifest(version="1.0.1"))) == (403, "not_owner")
    assert other.post("/v1/skills/order_status/transfer", json={"owner": "logistics"}).status_code == 403
    assert world.author.post("/v1/skills/order_status/transfer", json={"owner": "nobody"}).status_code == 422

    assert (
        ok(world.author.post("/v1/skills/order_status/transfer", json={"owner": "logistics"}))["owner"]
        == "logistics"
    )
    assert world.register("order_status", "1.0.1", by=other)["id"] == "order-status"
    assert world.author.post("/v1/skills/order_status/disable", json={"reason": "Mine."}).status_code == 403


def test_a_transfer_by_an_outsider_cannot_gain_the_other_teams_grants(world):
    world.publish()
    world.principal("other", ["author"], ["payments"])
    world.principal("payments-agent", grants=[{"owner": "payments"}])
    assert (
        world.author.post("/v1/skills/order_status/transfer", json={"owner": "payments"}).status_code == 403
    )
    ok(world.ops.post("/v1/skills/order_status/transfer", json={"owner": "payments"}))


def test_browsing(world):
    world.publish(
        "track_parcel", domain="shipping", tags=["eu", "fast"], description="Finds a PARCEL, 100% sure."
    )
    world.register(
        "track_parcel",
        "1.0.1",
        domain="shipping",
        description="Finds a PARCEL, 100% sure.",
        tags=["eu", "fast"],
    )
    world.register("get_invoice", description="查找发票。", tags=["europe"])
    world.register("get_salary", visibility="team")
    other = world.principal("other", ["author"], ["logistics"])

    def ids(client=world.author, **query):
        return [item["id"] for item in ok(client.get("/v1/skills", params=query))["items"]]

    assert (
        ids() == ids(owner="shop") == ids(status="in_review") == ["get_invoice", "get_salary", "track_parcel"]
    )
    assert ids(status="published") == ids(domain="shipping") == ids(tag="eu") == ["track_parcel"]
    assert ids(q="parcel finds") == ids(q="%") == ["track_parcel"]
    assert ids(q="发票") == ["get_invoice"]
    assert ids(other) == ["get_invoice", "track_parcel"]
    assert other.get("/v1/skills/get_salary/versions/1.0.0").status_code == 404
    assert ids(cursor=ok(world.author.get("/v1/skills?limit=2"))["next_cursor"]) == ["track_parcel"]
    assert world.author.get("/v1/skills?limit=501").status_code == 422
    assert world.author.get("/v1/skills?q=%00").status_code == 400
