"""What a model is shown of a skill, and what that costs."""

import math
from typing import NamedTuple

from skill_registry_server.catalog.formats import tool
from skill_registry_server.core import jsontext
from skill_registry_server.lifecycle.records import VersionRecord
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.search.search import BYTES_PER_TOKEN


class ModelText(NamedTuple):
    description: str
    definition: dict[str, object]
    tokens: int
    """The estimate that search budgets use. Each model has its own tokenizer."""


def model_text(manifest: Manifest, record: VersionRecord) -> ModelText:
    deprecation = record.deprecation.notice if record.deprecation else None
    function = tool("openai", manifest, deprecation)["function"]
    tokens = math.ceil(len(jsontext.encode(function)) / BYTES_PER_TOKEN)
    return ModelText(function["description"], function, tokens)
