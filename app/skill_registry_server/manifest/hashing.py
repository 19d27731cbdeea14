"""The digest that an approval is given for."""

from skill_registry_server.core.errors import pointer
from skill_registry_server.core.jsontext import digest
from skill_registry_server.manifest.model import SCHEMA_FIELDS, Manifest
from skill_registry_server.validation.schema_graph import SchemaGraph


def source_hash(manifest: Manifest) -> str:
    # Fields at their default are left out, so that a release which adds one changes no hash.
    content = manifest.model_dump(mode="json", exclude_defaults=True, exclude={"owner"})
    if manifest.executor:
        content["executor"] = {**content.get("executor", {}), "type": manifest.executor.type}
    # The digest sorts keys, but the order of properties reaches the model.
    order = {
        pointer((field, *path)): list(node["properties"])
        for field in SCHEMA_FIELDS
        if field in content
        for path, node in SchemaGraph(content[field]).nodes
        if isinstance(node.get("properties"), dict)
    }
    return digest({"manifest": content, "order": order})
