"""Client and command line for Skill Registry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skill_registry.agent.clients import AsyncClient, Client
    from skill_registry.agent.models import Answer, Found, Skill
    from skill_registry.authoring import SkillError, skill
    from skill_registry.errors import Problem, RegistryError, Unreachable

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "Found",
    "Problem",
    "RegistryError",
    "Skill",
    "SkillError",
    "Unreachable",
    "skill",
]

# Imported on first use: every command and every hosted worker imports this package.
_EXPORTS = {
    "agent.clients": ("AsyncClient", "Client"),
    "agent.models": ("Answer", "Found", "Skill"),
    "authoring": ("SkillError", "skill"),
    "errors": ("Problem", "RegistryError", "Unreachable"),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
