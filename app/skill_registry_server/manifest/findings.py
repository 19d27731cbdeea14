"""Remarks on a version that refuse nothing."""

from typing import Literal

from skill_registry_server.core.model import Model


class Finding(Model):
    code: str
    message: str
    severity: Literal["info", "warning", "risk"] = "warning"
    pointer: str = ""
