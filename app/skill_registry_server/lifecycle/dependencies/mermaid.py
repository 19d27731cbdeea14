"""The skill map as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from skill_registry_server.lifecycle.dependencies.skill_map import MapField, SkillMap

MAX_FIELDS = 8


def as_mermaid(skill_map: SkillMap) -> str:
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in _lines(skill_map))


def _lines(skill_map: SkillMap) -> Iterator[str]:
    nodes: dict[tuple[str, str | None], str] = {}
    for skill in skill_map.skills:
        node = nodes[skill.id, skill.version] = f"skill{len(nodes)}"
        rows = [f"{skill.id} {skill.version}", *_row("in", skill.inputs), *_row("out", skill.outputs)]
        yield f'{node}["{"<br/>".join(map(_escape, rows))}"]' + ("" if skill.available else ":::unavailable")
    services: dict[str, str] = {}
    for skill in skill_map.skills:
        node = nodes[skill.id, skill.version]
        for need in skill.dependencies:
            target = (need.id, need.resolves_to)
            if target not in nodes:
                nodes[target] = f"skill{len(nodes)}"
                yield f'{nodes[target]}["{_escape(need.id)}"]:::unavailable'
            yield f'{node} {"==>" if need.is_step else "-->"}|"{_escape(need.range or "*")}"| {nodes[target]}'
        for service in skill.services:
            if service not in services:
                services[service] = f"service{len(services)}"
                yield f'{services[service]}[("{_escape(service)}")]'
            yield f"{node} -.-> {services[service]}"
    yield "classDef unavailable stroke-dasharray: 5 5"


def _row(title: str, fields: list[MapField]) -> list[str]:
    names = [field.name[:40] + ("" if field.required else "?") for field in fields[:MAX_FIELDS]]
    if len(fields) > MAX_FIELDS:
        names.append("…")
    return [f"{title}: {', '.join(names)}"] if fields else []


def _escape(text: str) -> str:
    """Escape whatever could be read as Mermaid, Markdown or HTML, as a numeric character code."""
    return re.sub(r"(?!: )[^\w .,?^…-]|\b_|_\b", lambda match: f"#{ord(match[0])};", text)
