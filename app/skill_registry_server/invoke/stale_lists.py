"""Recognises a call that was written for a version which has since been withdrawn."""

from itertools import islice
from typing import Any

from skill_registry_server.catalog.catalog import Catalog
from skill_registry_server.catalog.permission import Denial
from skill_registry_server.core.semver import satisfies
from skill_registry_server.invoke.call import CallContext

_MAX_TRIED = 3


def stale_list_advice(catalog: Catalog, run: CallContext, arguments: Any) -> str | None:
    """For arguments that the live version refuses. It names only a version that the caller could have had."""
    call, live = run.call, run.release
    withdrawn = (
        release
        for release in live.skill.releases
        if not release.is_live and (call.version is None or satisfies(release.semver, call.version))
    )
    for release in islice(withdrawn, _MAX_TRIED if isinstance(arguments, dict) else 0):
        answer = catalog.access(call.caller, call.skill, release.version, call.context)
        if isinstance(answer, Denial) and answer.withdrawn and not release.parameters.check(arguments).errors:
            return (
                f"These arguments fit {live.skill.id} {release.version}, which has been withdrawn. "
                f"Refresh your list of skills, and call {live.version} as it describes:"
            )
    return None
