"""A remark about a version, such as a lint warning. It rejects nothing."""

from typing import Literal

from skill_registry_server.core.model import Model


class Finding(Model):
    code: str
    message: str
    severity: Literal["info", "warning", "risk"] = "warning"
    pointer: str = ""
