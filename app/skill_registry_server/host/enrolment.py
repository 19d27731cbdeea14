"""Gives the registry the secret that it signs this host's calls with."""

from collections.abc import Sequence

from skill_registry import terminal
from skill_registry.connection import Connection, route
from skill_registry.errors import RegistryError
from skill_registry_server.outbound.signing import HOST_SECRET


def own_team(api: Connection) -> str:
    teams: list[str] = api.get(route("me"))["teams"]
    if len(teams) != 1:
        raise RegistryError("Say whose skills to serve, with --team.")
    return teams[0]


def enrol(api: Connection, team: str, secret: str, addresses: Sequence[str], *, replace: bool) -> None:
    """Store the team's secret. An existing one is kept unless `replace`: another host may rely on it."""
    stored = {each["name"]: each for each in api.pages(route("secrets"), team=team)}.get(HOST_SECRET)
    known = stored["hosts"] if stored else []
    if stored and not replace:
        if missing := [address for address in addresses if address not in known]:
            terminal.warn(
                f"The secret {HOST_SECRET} of {team} is for {', '.join(known)}, so calls to "
                f"{', '.join(missing)} may arrive unsigned. --replace-secret adds them."
            )
        return
    if not (hosts := list(dict.fromkeys([*known, *addresses]))):
        raise RegistryError("Say at which host name the registry reaches this host, with --public-host.")
    api.put(route("teams", team, "secrets", HOST_SECRET), {"value": secret, "hosts": hosts})
    terminal.say(f"Stored the secret {HOST_SECRET} of {team}, for {', '.join(hosts)}.")
