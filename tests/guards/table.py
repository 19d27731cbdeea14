"""Reads the tables of who may use what. A row is: who, the method, the address, and a valid body in YAML."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import Template

import yaml

CALLERS = {
    "author": (["author"], ["shop"]),
    "approver": (["approver"], ["shop"]),
    "reviewer": (["reviewer"], []),
    "ops": (["ops"], []),
    "monitor": (["monitor"], []),
    "agent": (["agent"], ["shop"]),
    "ungranted_agent": (["agent"], ["shop"]),
    "other_author": (["author"], ["billing"]),
    "other_approver": (["approver"], ["billing"]),
    "admin": (["admin"], []),
}
"""The roles and teams of each. Everything belongs to `shop`, and `agent` alone has a grant."""

_PEOPLE = {"author", "approver", "reviewer", "ops", "other_author", "other_approver"}
_GROUPS = {
    "anyone": set(CALLERS),
    "people": _PEOPLE,
    "team": {"author", "approver"},
    "authors": {"author", "other_author"},
    "approvers": {"approver", "other_approver"},
    "nobody": set(),
}


@dataclass(frozen=True)
class Row:
    who: str
    method: str
    address: str
    body: str = ""

    def __str__(self):
        return f"{self.method} {self.address}"

    @property
    def allowed(self):
        """An admin may do whatever one of the people may."""
        named = {name for word in self.who.split(",") for name in _GROUPS.get(word, [word])}
        return named | {"admin"} if named & _PEOPLE else named

    def matches(self, method, route_path):
        pattern = re.sub(
            r"\\\{\w+(:path)?\\\}", lambda found: ".+" if found[1] else "[^/]+", re.escape(route_path)
        )
        return self.method == method and bool(re.fullmatch(pattern, self.address.partition("?")[0]))

    def filled(self, things):
        """The address and the body, with real things for the `$names`. A body may be one name."""
        address = Template(self.address).substitute(things)
        if self.body.startswith("$"):
            return address, things[self.body[1:]]
        return address, yaml.safe_load(Template(self.body).substitute(things))


def rows(adapter):
    lines = Path(__file__).with_name(f"{adapter}.txt").read_text().splitlines()
    return [Row(*line.split(maxsplit=3)) for line in lines if line and not line.startswith("#")]
