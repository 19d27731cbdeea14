from typing import Literal

from pydantic import Field

from app.manifest.executors.base import BaseExecutor
from app.manifest.fields import Expression, Model, SkillId, VersionRange


class Step(Model):
    id: str
    skill: SkillId
    version: VersionRange = "*"
    arguments: dict[str, Expression] = Field(default_factory=dict)


class CompositeExecutor(BaseExecutor):
    type: Literal["composite"] = "composite"
    steps: list[Step] = Field(min_length=1)
    result: Expression | None = None

    def skills_called(self) -> list[tuple[str, str]]:
        """The id and version range of every skill that a run may call."""
        return [(step.skill, step.version) for step in self.steps]
