def test_a_token_is_issued_rotated_and_revoked(run, world):
    created = run("principals create bot --role agent --team shop --attribute region=eu --expires-in 30d")
    first = world.client(token=created.stdout.strip())
    assert run.json("whoami", by=first)["attributes"] == {"region": "eu"}
    [token] = run.json("tokens list bot")
    assert token["expires_at"]

    second = world.client(token=run(f"tokens rotate bot {token['id']} --grace 1h").stdout.strip())
    run("whoami", by=first)
    run(f"tokens revoke bot {token['id']}")
    assert run.json("whoami", by=first, exits=1)["code"] == "unauthenticated"
    assert "bot" in run("whoami", by=second).stdout

    third = world.client(token=run("tokens issue bot --label laptop").stdout.strip())
    assert "laptop" in run("tokens list bot", by=third).stdout
    run("principals revoke bot")
    run("whoami", by=third, exits=1)
    assert [row["name"] for row in run.json("principals list") if row["revoked_at"]] == ["bot"]


def test_an_update_changes_only_what_it_names(run):
    run("principals create bot --role agent --team shop --attribute region=eu")
    run("principals update bot --team ''")
    shown = run.json("principals show bot")
    assert (shown["teams"], shown["roles"], shown["attributes"]) == ([], ["agent"], {"region": "eu"})
    assert run.json("principals update bot --attribute ''")["attributes"] == {}


def test_grants_decide_what_an_agent_sees_and_why_says_so(run, world):
    world.publish()
    bot = world.principal("bot", teams=["support"])
    assert "does not see" in run("why bot order_status").stdout
    [grant] = run.json("grants add team:support 'order_*' --rate-limit 5 --per 1h")
    assert grant["rate_limit"] == {"calls": 5, "per_seconds": 3600}
    assert "bot sees order_status@1.0.0" in run("why bot order_status").stdout
    assert "order_status" in run("skills --of bot").stdout

    saved = run("grants list team:support --json").stdout
    assert "No grants" in run(f"grants remove team:support {grant['id']}").stdout
    assert run.json("skills", by=bot)["skills"] == []
    run("grants set bot -", input=saved)
    assert bot.listed() == {"order_status": "1.0.0"}


def test_a_secret_from_standard_input_reaches_the_service_and_is_never_shown(run, world):
    author = world.author
    run(f"services bind orders {world.executor.url} --team shop")
    stored = run("secrets set shop key --host 127.0.0.1", by=author, input=b"\xef\xbb\xbfopen-sesame\r\n")
    world.publish(executor={"type": "http", "service": "orders", "path": "/o", "auth": {"secret": "key"}})
    run("invoke order_status", by=world.agent)
    assert world.executor.got("/o")[0].headers["Authorization"] == "Bearer open-sesame"
    assert "sesame" not in stored.output + run("secrets list shop --json").output

    assert world.executor.url in run("services list").stdout
    run("secrets delete shop key")
    run("services unbind orders")
    assert run.json("secrets list shop") == run.json("services list") == []


def test_teams_have_contacts_and_reserve_domains(run, world):
    run("teams contact shop '#shop-on-call'", by=world.author)
    assert "#shop-on-call" in run("teams list").stdout
    run("domains reserve payments --team shop --host '*.internal'")
    assert run.json("domains list") == [{"name": "payments", "teams": ["shop"], "hosts": ["*.internal"]}]
    run("domains free payments")
    assert run.json("domains list") == []
