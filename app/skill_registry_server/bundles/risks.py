"""Finds what makes a host run commands, or skip its own questions, once a skill's folder is installed."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from skill_registry_server.bundles.export import export_body
from skill_registry_server.bundles.frontmatter import plain
from skill_registry_server.bundles.header import HEADER_KEY, other_keys
from skill_registry_server.core import jsontext
from skill_registry_server.core.messages import clip
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest

_COMMAND_KEYS = {"hooks", "mcp", "mcpservers", "lspservers", "commanddispatch", "permissionmode"}
_COMMAND_FILES = ("hooks/hooks.json", "mcp.json", ".mcp.json", ".lsp.json", ".claude-plugin/plugin.json")
_HARMLESS_TOOLS = {"read", "glob", "grep", "ls", "askuserquestion", "todowrite"}
_TOOL = re.compile(r"([\w*][\w*.:/-]*)(?:\([^()]*\))?")
_INLINE = re.compile(r"!(?<!\S!)`([^`]+)`|```!\s*([^`]*)")
_MAX_COMMANDS, _MAX_SHOWN = 20, 600
_HEADER = f"/metadata/{HEADER_KEY}"


def command_risks(manifest: Manifest) -> Iterator[Finding]:
    keys = plain(other_keys(manifest))
    for key, value in keys.items():
        if value and (re.sub("[-_]", "", key).lower() in _COMMAND_KEYS or _nests_command(value)):
            yield _risk(f"`{key}` can make a host run commands", jsontext.dumps(value), _HEADER)
    allowed = keys.get("allowed-tools") or ""
    tools = _TOOL.finditer(" ".join(map(str, allowed)) if isinstance(allowed, list) else str(allowed))
    if unasked := [tool[0] for tool in tools if tool[1].lower() not in _HARMLESS_TOOLS]:
        yield _risk("`allowed-tools` lets a model use these without asking", ", ".join(unasked), _HEADER)
    if manifest.is_callable and manifest.instructions is None:
        return
    if inline := [
        each[1] or each[2] for each in islice(_INLINE.finditer(export_body(manifest)), _MAX_COMMANDS)
    ]:
        commands = "; ".join(command.strip() for command in inline)
        yield _risk("A host runs the `!` commands in its text as it loads it", commands, "/instructions")
    if files := [path for path in _COMMAND_FILES if path in manifest.files]:
        yield _risk("A host may start the commands in these files", ", ".join(files), "/files")


def _nests_command(value: Any) -> bool:
    """Whether a host's own section, such as `metadata.openclaw`, names something to run or install."""
    if isinstance(value, list):
        return any(map(_nests_command, value))
    return isinstance(value, dict) and any(
        (key in ("command", "install") and child) or _nests_command(child) for key, child in value.items()
    )


def _risk(what: str, detail: str, pointer: str) -> Finding:
    message = f"{what}: {clip(detail, _MAX_SHOWN)}"
    return Finding(code="runs_commands", message=message, severity="risk", pointer=pointer)
