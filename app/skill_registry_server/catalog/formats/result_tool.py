"""The registry's own tool for reading a large result, described as a skill so that each format can list it."""

from skill_registry.agent.content import READ_RESULT
from skill_registry_server.manifest.fields import Level
from skill_registry_server.manifest.model import Manifest

RESULT_TOOL = Manifest.model_construct(
    id=READ_RESULT,
    version="1.0.0",
    description="Reads more of a tool result that was too long to show whole. "
    "Use it only with the result_id that such a result gave.",
    permission_level=Level.READ,
    requires_approval=False,
    parameters={
        "type": "object",
        "properties": {
            "result_id": {"type": "string"},
            "page": {"type": "integer", "minimum": 1, "description": "Of the result, or of the selection."},
            "select": {
                "type": "string",
                "description": "JMESPath over the whole result, such as rows[?status=='open'].id or "
                "length(rows). Plain text is an array of lines: [?contains(@, 'error')].",
            },
        },
        "required": ["result_id"],
    },
)
