"""Reads a document into a manifest, or refuses it with every fault at once."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from pydantic import ValidationError

from skill_registry_server.core.documents import unstorable_values
from skill_registry_server.core.errors import Fault, Invalid
from skill_registry_server.core.messages import bounded, kind_of, summarise
from skill_registry_server.core.model_errors import model_faults
from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.model import Manifest
from skill_registry_server.manifest.parsing.consistency import Coherence
from skill_registry_server.manifest.parsing.normalising import NormalForm


class Reading(NamedTuple):
    manifest: Manifest
    findings: list[Finding]


def read_manifest(document: Any) -> Reading:
    """`document` is plain JSON values, as `load_document` gives. Pointers lead into it as it was written."""
    if not isinstance(document, dict):
        found = "it is empty" if document is None else f"got {kind_of(document)}"
        raise _refusal(
            [Fault("", f"a manifest is a mapping with `id`, `version` and `description`; {found}")]
        )
    if faults := unstorable_values(document):
        raise _refusal(faults)
    form = NormalForm(document)
    coherence = Coherence(form)
    try:
        manifest = Manifest.model_validate(form.fields)
    except ValidationError as error:
        invalid = model_faults(error, Manifest, form.fields)
        raise _refusal(_as_written(form, chain(invalid, coherence.faults()))) from None
    if faults := _as_written(form, coherence.faults()):
        raise _refusal(faults)
    return Reading(manifest, form.findings)


def _as_written(form: NormalForm, faults: Iterable[Fault]) -> list[Fault]:
    return bounded(chain(form.faults, map(form.reworded, faults)))


def _refusal(faults: list[Fault]) -> Invalid:
    return Invalid(summarise("The manifest was refused", faults), code="invalid_manifest", errors=faults)
