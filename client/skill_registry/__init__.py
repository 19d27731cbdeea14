"""Client and command line for Skill Registry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skill_registry.authoring import SkillError, skill
from skill_registry.errors import Problem, RegistryError, Unreachable
from skill_registry.files import File

if TYPE_CHECKING:
    from skill_registry.agent.clients import AsyncClient, Client
    from skill_registry.agent.models import Answer, Found, Skill

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "File",
    "Found",
    "Problem",
    "RegistryError",
    "Skill",
    "SkillError",
    "Unreachable",
    "skill",
]


def __getattr__(name: str) -> Any:
    # The agent's client loads on first use: every command and every hosted worker imports this package.
    if name in __all__:
        return getattr(import_module(f"{__name__}.agent.clients"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
