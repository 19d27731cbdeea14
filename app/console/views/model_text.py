"""What a model is shown of a skill, and what that costs."""

import math
from typing import NamedTuple

from app import jsontext
from app.catalog.formats import tool
from app.lifecycle.records import VersionRecord
from app.manifest.model import Manifest
from app.routing.search import BYTES_PER_TOKEN


class ModelText(NamedTuple):
    description: str
    definition: dict[str, object]
    tokens: int
    """The estimate that search budgets use. Each model has its own tokenizer."""


def model_text(manifest: Manifest, record: VersionRecord) -> ModelText:
    deprecation = record.deprecation.notice if record.deprecation else None
    function = tool("openai", manifest, deprecation)["function"]
    return ModelText(
        function["description"], function, math.ceil(len(jsontext.encode(function)) / BYTES_PER_TOKEN)
    )
