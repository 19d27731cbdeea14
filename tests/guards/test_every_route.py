"""Every route, tried by every kind of caller, against the tables beside this file."""

import re

import pytest

from tests.guards.adapters import DOORS
from tests.guards.table import CALLERS, rows
from tests.guards.things import PRIVATE, Things

OUTSIDERS = ["other_author", "other_approver", "ungranted_agent", "monitor"]


@pytest.fixture
def callers(world):
    return {name: getattr(world, name, None) or world.principal(name, *CALLERS[name]) for name in CALLERS}


def every_row():
    return [(door, row) for door in DOORS for row in rows(door)]


@pytest.mark.parametrize("door", DOORS)
def test_the_table_lists_every_route_and_no_other(door):
    routes = DOORS[door].routes()
    reached = {row: next((route for route in routes if row.matches(*route)), None) for row in rows(door)}
    assert set(routes) - set(reached.values()) == set(), f"say in {door}.txt who may use these"
    assert [str(row) for row, route in reached.items() if route is None] == []


def test_a_route_serves_those_in_its_row_and_refuses_the_rest(world, callers):
    things, wrong = Things(world), []
    unknown = {"no token": world.client(), "a wrong token": world.client(token="skr_" + "x" * 43)}
    doors = {
        (door, name): DOORS[door](client) for door in DOORS for name, client in (callers | unknown).items()
    }

    def expect(statuses, name, caller, row):
        outcome = caller.send(row.method, *row.filled(things))
        if outcome.status not in statuses:
            wrong.append(f"{row} gave {name} {outcome.status}: {outcome.text[:200]}")
        if outcome.status < 400:
            things.forget_used()

    for door, row in every_row():
        if row.who == "open":
            expect((200, 303), "no token", DOORS[door](world.client()), row)
            continue
        row.filled(things)
        revision = last_revision(world)
        for name in unknown:
            expect((401,), name, doors[door, name], row)
        for name in sorted(CALLERS.keys() - row.allowed):
            expect((401, 403, 404) if door == "console" else (403, 404), name, doors[door, name], row)
        if last_revision(world) != revision:
            wrong.append(f"{row} changed something while it refused")
        for name in sorted(row.allowed):
            expect((200, 201, 303), name, doors[door, name], row)
    assert not wrong, "\n".join(wrong)


def last_revision(world):
    return world.events(order="newest", limit=1)[0]["revision"]


def test_no_route_shows_outsiders_what_a_team_keeps_to_itself(world, callers):
    things, leaks = Things(world, visibility="team"), []
    guarded = [(door, row, row.filled(things)) for door, row in every_row() if row.who != "open"]
    public = {things[name] for name in ("member", "new_member", "new_service", "new_domain", "new_name")}
    private = re.compile(rf"{PRIVATE}|thing\d+x")
    doors = {(door, name): DOORS[door](callers[name]) for door in DOORS for name in OUTSIDERS}
    # Reads come first: a caller's own log may show the names that it has asked for.
    for door, row, request in sorted(guarded, key=lambda each: each[1].method != "GET"):
        for name in OUTSIDERS:
            text = doors[door, name].send(row.method, *request).text
            if shown := set(private.findall(text)) - set(private.findall(str(request))) - public:
                leaks.append(f"{row} showed {name} {sorted(shown)}")
    assert PRIVATE in world.author.get(f"/v1/skills/{things['live']}/versions/1.0.0").text
    assert not leaks, "\n".join(leaks)
