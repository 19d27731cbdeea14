"""Brings a manifest as written to its normal form: no aliases, no shorthand, defaults chosen."""

import re
from copy import deepcopy
from typing import Any

from skill_registry_server.core.errors import FieldError, pointer
from skill_registry_server.core.jsontext import encode
from skill_registry_server.core.messages import prefix_errors
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.shorthand import expand
from skill_registry_server.manifest.traits import Alias, BareString, Text, Trait
from skill_registry_server.validation.dialects import rewrite_boolean_bounds
from skill_registry_server.validation.files import expand_files, file_parameters
from skill_registry_server.validation.schema_graph import Schema, SchemaGraph

ALIASES = {alias.name: name for name, alias in Manifest.traits(Alias)}
_BARE_STRINGS = Manifest.traits(BareString)
_FLAGGED_BOUND = re.compile(rb'"exclusiveM(?:in|ax)imum":[tf]')
_KNOWN = frozenset({*Manifest.model_fields, *ALIASES})


class NormalForm:
    """The fields in normal form, not yet validated. The written document is never changed."""

    def __init__(self, document: dict[str, Any]) -> None:
        # In YAML, a key with nothing after it is null.
        self.fields = {
            key: value for key, value in document.items() if value is not None or key not in _KNOWN
        }
        self.errors: list[FieldError] = []
        self.findings: list[Finding] = []
        self._origins: dict[str, str] = {}
        self._resolve_aliases()
        self.is_callable = any(name in self.fields for name in ("executor", "parameters", "entry"))
        self._choose_defaults()
        self._normalise_text()
        self._expand_bare_strings()
        self._expand_schemas()
        self._place_files()

    def as_written(self, location: str) -> str:
        """Translate a pointer from the normal form to the document as written."""
        head = location
        while head and head not in self._origins:
            head = head.rpartition("/")[0]
        return self._origins.get(head, "") + location[len(head) :]

    def error_as_written(self, error: FieldError) -> FieldError:
        location = self.as_written(error.pointer)
        if (error.pointer, location) == ("/id", "/name"):
            return FieldError(location, f"{error.detail} (with no `id`, `name` is read as the id)")
        return FieldError(location, error.detail)

    def _resolve_aliases(self) -> None:
        fields = self.fields
        aliases = ALIASES if fields.keys() & {"id", "skill_id"} else {**ALIASES, "name": "id"}
        for alias, name in aliases.items():
            if alias not in fields:
                continue
            value = fields.pop(alias)
            if name not in fields:
                fields[name] = value
                self._origins[f"/{name}"] = f"/{alias}"
            elif fields[name] != value:
                other = self.as_written(f"/{name}")[1:]
                self.errors.append(FieldError(f"/{alias}", f"means the same as `{other}`; keep one of them"))

    def _choose_defaults(self) -> None:
        fields = self.fields
        names_level = "permission_level" in fields
        level = fields.setdefault("permission_level", "write" if self.is_callable else "read")
        needs_approval = fields.setdefault("requires_approval", level != "read")
        if self.is_callable and not names_level:
            effect = ", and each call needs approval" if needs_approval is True else ""
            message = (
                f"No `permission_level` is named, so this skill is `write`{effect}. "
                "If it changes nothing, add `permission_level: read`."
            )
            self.findings.append(
                Finding(code="level_defaulted", message=message, pointer="/permission_level")
            )
        if isinstance(fields.get("executor"), dict):
            executor = fields["executor"] = {"type": "http", **fields["executor"]}
            if "entry" in fields and executor["type"] == "http":
                executor.setdefault("envelope", True)

    def _normalise_text(self) -> None:
        fields = self.fields
        for name in fields.keys() & Manifest.fields_with(Text.TRIMMED):
            fields[name] = _trim(fields[name])
        for name in Manifest.fields_with(Text.UNTRIMMED):
            if isinstance(fields.get(name), str):
                fields[name] = _with_lf(fields[name])
        for name in fields.keys() & Manifest.fields_with(Text.LINES):
            if isinstance(fields[name], str):
                fields[name] = [fields[name]]
            if isinstance(fields[name], list):
                fields[name] = [text for text in map(_trim, fields[name]) if text != ""]

    def _expand_bare_strings(self) -> None:
        for name, bare in _BARE_STRINGS:
            if not isinstance(self.fields.get(name), list):
                continue
            items = self.fields[name] = list(self.fields[name])
            for index, item in enumerate(items):
                if isinstance(item, str):
                    items[index] = {bare.key: _trim(item)}
                    self._origins[f"/{name}/{index}/{bare.key}"] = f"/{name}/{index}"
                elif isinstance(item, dict) and bare.key in item:
                    items[index] = {**item, bare.key: _trim(item[bare.key])}

    def _expand_schemas(self) -> None:
        for name in Manifest.fields_with(Trait.SCHEMA):
            if name not in self.fields:
                continue
            written = self.as_written(f"/{name}")
            expanded = expand(self.fields[name], is_output=name == "output")
            self.fields[name] = expanded.schema
            if expanded.schema is not None and name != "output" and "type" not in expanded.schema:
                self.fields[name] = {"type": "object", **expanded.schema}
            if expanded.schema is not None and name == "parameters":
                self.fields[name] = expand_files(self.fields[name])
            self.errors += prefix_errors(written, expanded.errors)
            self._origins.update({f"/{name}{new}": written + old for new, old in expanded.origins.items()})
            if _FLAGGED_BOUND.search(encode(self.fields[name])):
                self.fields[name] = self._with_numeric_bounds(name, deepcopy(self.fields[name]))

    def _place_files(self) -> None:
        """Say in the executor how each file is sent, so that a release which cannot send one refuses the call."""
        executor = self.fields.get("executor")
        if not (isinstance(executor, dict) and isinstance(send := executor.get("send") or {}, dict)):
            return
        for name in file_parameters(self.fields.get("parameters")):
            placement = send.get(name, {"to": "field"})
            match placement, executor.get("body"):
                case {"to": "field"}, "multipart":
                    send = executor["send"] = send | {name: {"style": "file", **placement}}
                case {"to": "body"}, None:
                    executor["body"] = "binary"
                case _, "binary" if name not in send:
                    send = executor["send"] = send | {name: {"to": "body"}}

    def _with_numeric_bounds(self, name: str, schema: Schema) -> Schema:
        """Generators still write draft 4's `exclusiveMinimum: true` in later drafts. It has one meaning."""
        for path, node in () if "draft-04" in str(schema.get("$schema")) else SchemaGraph(schema).nodes:
            for flag in rewrite_boolean_bounds(node, keep_unpaired=True):
                message = f"`{flag}` as true or false is from draft 4; it was rewritten to mean the same."
                location = self.as_written(pointer((name, *path, flag)))
                self.findings.append(
                    Finding(code="bound_rewritten", message=message, severity="info", pointer=location)
                )
        return schema


def _trim(value: Any) -> Any:
    return _with_lf(value).strip() if isinstance(value, str) else value


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
