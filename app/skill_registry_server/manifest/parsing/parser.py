"""Reads a document into a manifest, or refuses it with every fault at once."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from pydantic import ValidationError

from skill_registry_server.core.documents import unstorable_values
from skill_registry_server.core.errors import FieldError, Invalid
from skill_registry_server.core.messages import bounded, kind_of, summarise
from skill_registry_server.core.model_errors import model_errors
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.consistency import ConsistencyChecker
from skill_registry_server.manifest.parsing.normalising import NormalForm


class ParsedManifest(NamedTuple):
    manifest: Manifest
    findings: list[Finding]


def parse_manifest(document: Any) -> ParsedManifest:
    """`document` is plain JSON values, as `load_document` gives. Pointers lead into it as it was written."""
    if not isinstance(document, dict):
        found = "it is empty" if document is None else f"got {kind_of(document)}"
        raise _refusal(
            [FieldError("", f"a manifest is a mapping with `id`, `version` and `description`; {found}")]
        )
    if errors := unstorable_values(document):
        raise _refusal(errors)
    form = NormalForm(document)
    coherence = ConsistencyChecker(form)
    try:
        manifest = Manifest.model_validate(form.fields)
    except ValidationError as error:
        invalid = model_errors(error, Manifest, form.fields)
        raise _refusal(_as_written(form, chain(invalid, coherence.errors()))) from None
    if errors := _as_written(form, coherence.errors()):
        raise _refusal(errors)
    return ParsedManifest(manifest, form.findings)


def _as_written(form: NormalForm, errors: Iterable[FieldError]) -> list[FieldError]:
    return bounded(chain(form.errors, map(form.reworded, errors)))


def _refusal(errors: list[FieldError]) -> Invalid:
    return Invalid(summarise("The manifest was refused", errors), code="invalid_manifest", errors=errors)
