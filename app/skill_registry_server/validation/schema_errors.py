"""Words a validator's errors for the model that must fix them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from jsonschema_rs import ValidationError

from skill_registry_server.core.errors import FieldError, pointer
from skill_registry_server.core.messages import clip, comma_list, kind_of, quote

MISSING = "is required but missing; add it"

_LIMITS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "additionalItems": "must have at most {} items",
    "minProperties": "must have at least {} fields",
    "maxProperties": "must have at most {} fields",
    "minContains": "must have at least {} items that fit `contains`",
    "maxContains": "must have at most {} items that fit `contains`",
    "const": "must be {}",
    "not": "must not fit {}",
}
_REQUIREMENTS = {
    "uniqueItems": "must not repeat an item",
    "contains": "must have an item that fits `contains`",
    "falseSchema": "must be left out",
    "unevaluatedItems": "must not have items beyond those declared",
}
_FORMAT_EXAMPLES = {
    "date": "2026-03-31",
    "date-time": "2026-03-31T14:30:00Z",
    "time": "14:30:00Z",
    "duration": "P3DT4H",
    "email": "name@example.com",
    "uri": "https://example.com/page",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "hostname": "example.com",
}


def alternatives(error: ValidationError) -> list[list[ValidationError]]:
    """The errors of each branch of an anyOf or oneOf that no branch satisfied."""
    branches = error.kind.as_dict()["context"] if error.kind.name in ("anyOf", "oneOf") else []
    return branches if all(branches) else []


def intended_branch(error: ValidationError) -> list[ValidationError]:
    """The errors of the one branch that the value was evidently meant for, if there is one."""
    depth, branches = len(error.instance_path), alternatives(error)
    for level, kinds in ((depth, ("type", "falseSchema")), (depth + 1, ("const", "enum"))):
        branches = [
            branch
            for branch in branches
            if not any(e.kind.name in kinds and len(e.instance_path) == level for e in branch)
        ]
        if len(branches) == 1:
            return branches[0]
    return []


@dataclass(frozen=True)
class ErrorExplainer:
    """Turns the library's errors into field errors. Without `quote_values`, undeclared keys show as `*`."""

    declared: Collection[str]
    quote_values: bool

    def errors(self, errors: Iterable[ValidationError]) -> Iterator[FieldError]:
        for error in errors:
            path, kind = error.instance_path, error.kind
            if branch := intended_branch(error):
                yield from self.errors(branch)
            elif kind.name == "required":
                yield FieldError(self.pointer_to(path) + pointer([kind.value]), MISSING)
            elif kind.name in ("additionalProperties", "unevaluatedProperties"):
                for name in kind.value:
                    yield FieldError(self.pointer_to([*path, name]), "is not an accepted field; leave it out")
            else:
                yield FieldError(self.pointer_to(path), self._requirement(error) + self._received(error))

    def _requirement(self, error: ValidationError) -> str:
        name, details = error.kind.name, error.kind.as_dict()
        if name in _LIMITS:
            return _LIMITS[name].format(quote(next(iter(details.values())), 200))
        match name:
            case "type":
                return "must be of type " + " or ".join(sorted(details["types"], key="null".__eq__))
            case "enum":
                return "must be one of " + comma_list([quote(option) for option in details["options"]])
            case "format":
                sample = _FORMAT_EXAMPLES.get(details["format"])
                return f"must be a valid {details['format']}" + (f", written like {sample}" if sample else "")
            case "pattern" if "pattern" in details:
                return f"must match the pattern {clip(details['pattern'], 300)}"
            case "propertyNames":
                cause = details["error"]
                return f"each field's name {self._requirement(cause)}{self._received(cause)}"
            case "anyOf" | "oneOf":
                options = dict.fromkeys(
                    self._describe_branch(error, branch) for branch in alternatives(error)[:8]
                )
                if not options:
                    return "fits more than one of the `oneOf` alternatives; make it fit exactly one"
                return "must fit one of these: " + " or ".join(f"({option})" for option in options)
        if "keyword" in details:
            return str(details["message"])
        return _REQUIREMENTS.get(
            name, f"must satisfy `{error.schema_path[-1] if error.schema_path else name}`"
        )

    def _describe_branch(self, choice: ValidationError, branch: list[ValidationError]) -> str:
        errors = islice(ErrorExplainer(self.declared, quote_values=False).errors(branch), 3)
        depth = len(choice.instance_path) + 1
        parts = ("/".join(e.pointer.split("/")[depth:]) + " " + e.detail.split("; got ")[0] for e in errors)
        return clip(", ".join(part.strip() for part in parts), 240)

    def _received(self, error: ValidationError) -> str:
        value = error.instance
        if self.quote_values and not isinstance(value, dict | list):
            return f"; got {quote(value)}"
        return f"; got {kind_of(value)}" if error.kind.name == "type" else ""

    def pointer_to(self, path: Iterable[str | int]) -> str:
        if self.quote_values:
            return pointer(path)
        return pointer(part if isinstance(part, int) or part in self.declared else "*" for part in path)
