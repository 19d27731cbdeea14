"""Writes a workflow as a composite's manifest, from its steps' own manifests. No recorded value goes into it."""

import json
from collections import Counter
from typing import Any

from skill_registry_server.catalog.entries import Release
from skill_registry_server.core.model import Model
from skill_registry_server.insight.mining.flow import Link
from skill_registry_server.insight.mining.sequences import Workflow
from skill_registry_server.manifest.executors.base import BaseExecutor
from skill_registry_server.manifest.fields import Level
from skill_registry_server.manifest.parsing.references import undeclared_path_error
from skill_registry_server.outbound.model_endpoints import Chat, ModelError
from skill_registry_server.validation.schema_graph import POSSIBLY, SchemaGraph

_MIN_USE_SHARE = 0.1
_MAX_DESCRIPTION_LENGTH = 600


class DataFlow(Model):
    step: str
    argument: str
    expression: str
    agreement: float | None
    """The share of traces that agree. None for a value that comes from the composite's input."""


def draft_manifest(
    workflow: Workflow, releases: list[Release], level: Level
) -> tuple[dict[str, Any], list[DataFlow]]:
    builder = _CompositeBuilder(releases)
    steps = [builder.step(release, workflow) for release in releases]
    manifests = [release.manifest for release in releases]
    timeouts = [(each.executor or BaseExecutor()).timeout_seconds for each in manifests]
    name = "_then_".join(workflow.skills)
    if len(name) > 64:
        name = "_then_".join(skill[:29].rstrip("_") for skill in (workflow.skills[0], workflow.skills[-1]))
    manifest = {
        "id": name,
        "version": "1.0.0",
        "description": f"Use when one request needs all of these, in order: {', then '.join(workflow.skills)}.",
        "when_not_to_use": ["Only one of the steps is wanted. Use that skill."],
        "permission_level": level.value,
        "requires_approval": any(each.requires_approval for each in manifests),
        "visibility": "team" if any(each.visibility == "team" for each in manifests) else "organization",
        "parameters": builder.parameters,
        "executor": {"type": "composite", "timeout_seconds": min(3600, sum(timeouts)), "steps": steps},
        "notes": f"Mined from {len(workflow.traces)} successful traces. It has no conditions: add those it needs.",
        "changelog": "Mined from traffic.",
    }
    return manifest, builder.flows


class _CompositeBuilder:
    def __init__(self, releases: list[Release]) -> None:
        self.parameters: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
        self.flows: list[DataFlow] = []
        self._outputs = {release.skill.key: release.manifest.output for release in releases}
        self._expressions: dict[tuple[str, object], str] = {}

    def step(self, release: Release, workflow: Workflow) -> dict[str, Any]:
        key, graph = release.skill.key, SchemaGraph(release.manifest.parameters)
        required = set(graph.required_names())
        calls = [call for calls in workflow.traces for call in calls if call.skill == key and call.arguments]
        uses = Counter(name for call in calls for name in call.values)
        arguments = {}
        for name in release.parameters.accepted:
            if name in required or uses[name] >= _MIN_USE_SHARE * len(calls):
                link = workflow.links[key].get(name)
                linked = link and self._linked_expression(link)
                expression = linked or self._add_parameter(key, name, graph, name in required)
                arguments[name] = self._expressions[key, name] = expression
                agreement = link.agreement if link and linked else None
                self.flows.append(
                    DataFlow(step=key, argument=name, expression=expression, agreement=agreement)
                )
        return {
            "id": key,
            "skill": release.skill.id,
            "version": f"^{release.version}",
            "arguments": arguments,
        }

    def _linked_expression(self, link: Link) -> str | None:
        skill, in_result, path = link.source
        if not in_result:
            return self._expressions.get((skill, path[0]))
        names = next((path[:n] for n, part in enumerate(path) if isinstance(part, int)), path)
        if undeclared_path_error(self._outputs[skill], tuple(map(str, names)), skill):
            return None
        return "steps" + "".join(map(_accessor, (skill, *path)))

    def _add_parameter(self, key: str, name: str, graph: SchemaGraph, required: bool) -> str:
        fields = [part.get("properties", {}).get(name) for part in graph.reachable(graph.root, POSSIBLY)]
        name = f"{key}_{name}" if name in self.parameters["properties"] else name
        self.parameters["properties"][name] = next(filter(None, fields), {})
        self.parameters["required"] += [name] if required else []
        for keyword in ("$defs", "definitions"):
            if keyword in graph.root:
                self.parameters[keyword] = graph.root[keyword] | self.parameters.get(keyword, {})
        return "input" + _accessor(name)


def _accessor(part: str | int) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    is_plain = part.isascii() and part.isidentifier()
    return f".{part if is_plain else json.dumps(part, ensure_ascii=False)}"


async def write_description(chat: Chat, releases: list[Release]) -> str | None:
    """Have the chat model describe the composite from its steps' descriptions alone. None if it fails."""
    if not chat.is_configured:
        return None
    steps = [{"name": release.skill.id, "description": release.manifest.description} for release in releases]
    prompt = (
        "A tool runs the steps below in order, in one call. Write its description for a language model: "
        f'one or two sentences that start with "Use when", and nothing else.\n{json.dumps(steps, ensure_ascii=False)}'
    )
    try:
        text = (await chat.complete([{"role": "user", "content": prompt}], timeout=30)).text
    except ModelError:
        return None
    text = " ".join(text.rpartition("</think>")[2].split())
    return text if text and text.isprintable() and len(text) <= _MAX_DESCRIPTION_LENGTH else None
