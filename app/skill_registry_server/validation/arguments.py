"""Validates a call's arguments, coerces them where nothing is lost, and fills in defaults."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import chain
from typing import Any, NamedTuple

from skill_registry_server.core.errors import FieldError, pointer
from skill_registry_server.core.messages import cap_errors, comma_list, nearest
from skill_registry_server.core.offload import PYTHON_COST, offload
from skill_registry_server.validation.aliases import aliases
from skill_registry_server.validation.coercion import coerce
from skill_registry_server.validation.files import file_parameters, unwrap_files
from skill_registry_server.validation.patterns import matcher
from skill_registry_server.validation.schema_errors import MISSING
from skill_registry_server.validation.schema_graph import ALWAYS, POSSIBLY, Schema
from skill_registry_server.validation.validator import MAX_VALUE_ERRORS, Validator

_COERCION_COST = 4 * PYTHON_COST


class CheckedArguments(NamedTuple):
    arguments: dict[str, Any]
    mended: list[FieldError]
    errors: list[FieldError]


class ArgumentChecker:
    """Validates arguments against one version's schema. No schema means no arguments.

    A top-level name passes if it is in `accepted`, matches one of `patterns`, or the schema `allows_extras`.
    If the skill `writes`, a placeholder such as "none" is not coerced where a default would take its place.
    """

    def __init__(
        self, schema: Schema | None, validator: Validator | None = None, *, writes: bool = False
    ) -> None:
        self._writes = writes
        self._validator = validator or Validator(schema or {"type": "object"})
        self._is_valid = self._validator.is_valid
        graph = self._validator.graph
        parts = graph.reachable(graph.root, POSSIBLY)
        self.accepted = tuple(dict.fromkeys(name for part in parts for name in _declared_names(part)))
        self._declared = frozenset(self.accepted)
        self._by_alias = {alias: name for name, alias in aliases(self.accepted).items()}
        self.patterns = [pattern for part in parts for pattern in part.get("patternProperties", ())]
        self.allows_extras = any(
            part.get(keyword, False) is not False
            for part in parts
            for keyword in ("additionalProperties", "unevaluatedProperties")
        )
        self._files = file_parameters(schema)
        self._defaults = self._find_defaults()
        self._defaults_are_mutable = any(isinstance(v, dict | list) for v in self._defaults.values())

    def check(self, arguments: dict[str, Any]) -> CheckedArguments:
        """Coerce, fill in defaults and validate. Never changes `arguments`."""
        return self._if_valid(arguments) or self._coerce(arguments)

    async def check_in_turn(self, arguments: dict[str, Any], size: int) -> CheckedArguments:
        """`check`, for a caller's arguments of `size` bytes."""
        valid = await offload(size, self._if_valid, arguments)
        return valid or await offload(size * _COERCION_COST, self._coerce, arguments)

    def _fresh_defaults(self) -> dict[str, Any]:
        return deepcopy(self._defaults) if self._defaults_are_mutable else self._defaults

    def _as_declared(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments under their own names, and with files in the form that the schema describes."""
        if self._by_alias:
            names = {alias: name for alias, name in self._by_alias.items() if name not in arguments}
            arguments = {names.get(key, key): value for key, value in arguments.items()}
        return unwrap_files(arguments, self._files) if self._files else arguments

    def _if_valid(self, arguments: dict[str, Any]) -> CheckedArguments | None:
        arguments = self._as_declared(arguments)
        if self.allows_extras or self._declared.issuperset(arguments):
            filled = {**self._fresh_defaults(), **arguments}
            if self._is_valid(filled):
                return CheckedArguments(filled, [], [])
        return None

    def _coerce(self, arguments: dict[str, Any]) -> CheckedArguments:
        defaults = self._fresh_defaults()
        known, unknown = self._split(self._as_declared(arguments))
        coerced, notes = coerce(self._validator, known, writes=self._writes)
        filled = self._with_defaults(coerced, defaults)
        errors = self._all_errors(filled, unknown)
        # A null or placeholder in a required field must not be dropped: keep it, so that the error names it.
        if required := {e.pointer for e in errors if e.detail == MISSING} & {n.pointer for n in notes}:
            coerced, notes = coerce(self._validator, known, keep=required, writes=self._writes)
            filled = self._with_defaults(coerced, defaults)
            errors = self._all_errors(filled, unknown)
        if len(notes) > MAX_VALUE_ERRORS:
            omitted = len(notes) - MAX_VALUE_ERRORS
            notes[MAX_VALUE_ERRORS:] = [FieldError("", f"{omitted} more values were coerced")]
        return CheckedArguments(filled, cap_errors(notes), errors)

    def errors(self, arguments: dict[str, Any]) -> list[FieldError]:
        """Validate `arguments` without coercing them."""
        known, unknown = self._split(arguments)
        return self._all_errors(self._with_defaults(known, self._defaults), unknown)

    def _split(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        known = {name: value for name, value in arguments.items() if self.accepts(name)}
        return known, [name for name in arguments if name not in known]

    def accepts(self, name: str) -> bool:
        return self.allows_extras or name in self._declared or any(matcher(p)(name) for p in self.patterns)

    def _with_defaults(self, arguments: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
        """Add the defaults, except any that would make valid arguments invalid."""
        filled = {**defaults, **arguments}
        if self._is_valid(filled):
            return filled
        filled = dict(arguments)
        if self._is_valid(filled):
            for name, default in defaults.items():
                if name not in filled and self._is_valid({**filled, name: default}):
                    filled[name] = default
        return filled

    def _all_errors(self, arguments: dict[str, Any], unknown: list[str]) -> list[FieldError]:
        errors = chain(self._validator.errors(arguments), self._unknown_errors(unknown))
        return cap_errors(errors, MAX_VALUE_ERRORS)

    def _unknown_errors(self, names: list[str]) -> Iterator[FieldError]:
        accepted = [*self.accepted, *(f"names matching {pattern}" for pattern in self.patterns)]
        choices = f"Accepted: {comma_list(accepted)}" if accepted else "This skill takes none"
        for name in names:
            guess = nearest(name, self.accepted)
            advice = f"did you mean `{guess}`?" if guess else "leave it out."
            yield FieldError(pointer([name]), f"is not a declared argument; {advice} {choices}")

    def _find_defaults(self) -> dict[str, Any]:
        """The defaults of optional arguments that fit their own schema."""
        graph = self._validator.graph
        required = set(graph.required_names())
        defaults: dict[str, Any] = {}
        for part in graph.reachable(graph.root, ALWAYS):
            for name, field in part.get("properties", {}).items():
                if isinstance(field, dict) and name not in required:
                    for source in graph.reachable(field, ALWAYS):
                        if "default" in source:
                            defaults.setdefault(name, source["default"])
        errors = self._validator.raw_errors(defaults) if defaults else []
        invalid = {error.instance_path[0] for error in errors if error.instance_path}
        return {name: value for name, value in defaults.items() if name not in invalid}


def _declared_names(part: Schema) -> Iterator[str]:
    yield from (name for name, field in part.get("properties", {}).items() if field is not False)
    yield from part.get("required", ())
