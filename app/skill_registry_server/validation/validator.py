"""JSON Schema validation: offline, with formats checked, and with the work of explaining bounded."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NoReturn

import jsonschema_rs
from jsonschema_rs import ValidationError

from skill_registry_server.core.errors import FieldError
from skill_registry_server.core.messages import cap_errors
from skill_registry_server.validation.patterns import ENGINE, GuardedPattern, rescans
from skill_registry_server.validation.schema_errors import ErrorExplainer
from skill_registry_server.validation.schema_graph import Path, Schema, SchemaGraph

MAX_VALUE_ERRORS = 25
_MAX_VISITS = 20_000
_SAMPLE_ITEMS = 30
_SAMPLE_FIELDS = 200
_WHOLE_VALUE_KEYWORDS = {"minItems", "minProperties", "contains", "minContains", "required", "const", "enum"}
_UNEXPLAINED = FieldError("", "does not fit the schema, and is too large or too deep to say where")


class Validator:
    """A compiled schema. Raises ValueError if it cannot be compiled."""

    def __init__(self, schema: Schema | bool, graph: SchemaGraph | None = None) -> None:
        self.graph = graph or SchemaGraph(schema)
        patterns = (node.get("pattern") for _, node in self.graph.nodes)
        guarded = any(isinstance(pattern, str) and rescans(pattern) for pattern in patterns)
        self._compiled = jsonschema_rs.validator_for(
            schema,
            offline=True,
            validate_formats=True,
            pattern_options=ENGINE,
            keywords={"pattern": GuardedPattern} if guarded else None,
        )
        self.is_valid = self._compiled.is_valid

    def errors(self, value: Any, *, quote_values: bool = True) -> list[FieldError]:
        """Validate `value`. Without `quote_values`, the errors show nothing of it, not even its keys."""
        if self.is_valid(value):
            return []
        explainer = ErrorExplainer(self._declared, quote_values)
        errors = cap_errors(explainer.errors(self.raw_errors(value)), MAX_VALUE_ERRORS)
        return errors or self._first_bad_item(value, explainer) or [_UNEXPLAINED]

    def raw_errors(self, value: Any) -> list[ValidationError]:
        """The library's errors. It builds those of every alternative at once, so a large value is sampled."""
        if self.graph.visits_at_most(value, _MAX_VISITS):
            return list(self._compiled.iter_errors(value))
        sample = _sample(value)
        if self.graph.visits_at_most(sample, _MAX_VISITS):
            errors = [error for error in self._compiled.iter_errors(sample) if not _due_to_sampling(error)]
            if errors:
                return errors
        if not any("anyOf" in node or "oneOf" in node for _, node in self.graph.nodes):
            try:
                self._compiled.validate(value)
            except ValidationError as first:
                return [first]
        return []

    def _first_bad_item(self, value: Any, explainer: ErrorExplainer) -> list[FieldError]:
        """Bisect the longest array for its first invalid item, and explain that item alone."""
        path, items = max(_arrays(value), key=lambda array: len(array[1]), default=((), []))
        index = bisect_left(
            range(len(items)),
            True,
            key=lambda last: not self.is_valid(_replaced(value, path, items[: last + 1])),
        )
        errors = self.raw_errors(_replaced(value, path, items[index : index + 1]))
        array = explainer.pointer_to(path)
        return cap_errors(
            (
                FieldError(f"{array}/{index}" + error.pointer.removeprefix(f"{array}/0"), error.detail)
                for error in explainer.errors(errors)
                if f"{error.pointer}/".startswith(f"{array}/0/")
            ),
            MAX_VALUE_ERRORS,
        )

    @cached_property
    def _declared(self) -> frozenset[str]:
        return frozenset(name for _, node in self.graph.nodes for name in node.get("properties", ()))


def fetch_nothing(uri: str) -> NoReturn:
    """The retriever for a registry of schemas, which would otherwise download what a `$ref` names."""
    raise ValueError(f"{uri} is outside the schema")


def _sample(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sample(child) for key, child in islice(value.items(), _SAMPLE_FIELDS)}
    return [_sample(child) for child in value[:_SAMPLE_ITEMS]] if isinstance(value, list) else value


def _due_to_sampling(error: ValidationError) -> bool:
    instance = error.instance
    cut_to = _SAMPLE_FIELDS if isinstance(instance, dict) else _SAMPLE_ITEMS
    was_cut = isinstance(instance, dict | list) and len(instance) == cut_to
    return was_cut and error.kind.name in _WHOLE_VALUE_KEYWORDS


def _arrays(value: Any, path: Path = ()) -> Iterator[tuple[Path, list[Any]]]:
    if isinstance(value, list):
        yield path, value
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from _arrays(child, (*path, key))


def _replaced(value: Any, path: Path, replacement: Any) -> Any:
    return {**value, path[0]: _replaced(value[path[0]], path[1:], replacement)} if path else replacement
