"""Ranking factors: the multipliers of a skill's score that do not depend on the query.

To add one, yield it from `ranking_factors`, and list it in docs/search.md. Search, the publish gate and
`explain` all pick it up. If it needs more than the manifest, add a field to `IndexedVersion`, and fill that
in `indexer.indexed_version`. Signals that depend on the query are scored in ranking.py.
"""

from collections.abc import Iterator
from typing import NamedTuple

from skill_registry_server.manifest.model import Manifest

Factor = tuple[str, float]
"""The name that `explain` shows, and a multiplier above 0."""


class IndexedVersion(NamedTuple):
    manifest: Manifest
    deprecated: bool = False
    dormant: bool = False


def ranking_factors(version: IndexedVersion) -> Iterator[Factor]:
    if version.manifest.specificity == "vertical":
        yield "vertical", 1.04
    if version.manifest.specificity == "general":
        yield "general", 0.96
    if version.deprecated:
        yield "deprecated", 0.88
    if version.dormant:
        yield "dormant", 0.75
