"""Remarks on a version that refuse nothing."""

from typing import Literal

from app.manifest.fields import Model


class Finding(Model):
    code: str
    message: str
    severity: Literal["info", "warning", "risk"] = "warning"
    pointer: str = ""
