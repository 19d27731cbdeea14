"""A manifest in its normal form: no aliases, no shorthand, every default filled in."""

from pathlib import PureWindowsPath
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from skill_registry_server.core.model import Model
from skill_registry_server.core.semver import Version, parse_version
from skill_registry_server.manifest.executors import Executor
from skill_registry_server.manifest.executors.base import Url, UrlPath
from skill_registry_server.manifest.executors.composite import CompositeExecutor
from skill_registry_server.manifest.expressions.compiler import MAX_EXPRESSION_LENGTH, Expression
from skill_registry_server.manifest.fields import (
    Level,
    Name,
    SkillId,
    Tag,
    VersionRange,
    VersionText,
    skill_key,
)
from skill_registry_server.manifest.storage import to_stored
from skill_registry_server.validation.schema_graph import Schema

SCHEMA_FIELDS = ("parameters", "output", "context")


class Example(Model):
    input: str
    output: dict[str, Any] | None = None


class Dependencies(Model):
    always_stored = ("skills", "services")

    skills: dict[SkillId, VersionRange] = Field(default_factory=dict)
    services: list[Name] = Field(default_factory=list)


class EntryPoint(Model):
    script: str = Field(min_length=1)
    method: str = Field(min_length=1)

    @field_validator("script")
    @classmethod
    def _stays_inside(cls, script: str) -> str:
        path = PureWindowsPath(script)  # which reads both kinds of slash
        if path.anchor or ".." in path.parts:
            raise ValueError("write a path from the skill's folder or the repository's root, without `..`")
        return script


class BreakerSettings(Model):
    always_stored = ("failures", "cooldown_seconds")

    failures: int = Field(default=5, ge=1, le=1_000_000)
    cooldown_seconds: float = Field(default=10, gt=0, le=300)


class Rule(Model):
    """A JMESPath expression that must be truthy, and what to say when it is not."""

    check: Expression
    message: str | None = None


class HealthCheck(Model):
    """A probe: a URL, a path on the executor's own address, or the arguments of a sample call."""

    always_stored = ("interval_seconds", "failures")

    url: Url | None = None
    path: UrlPath | None = None
    arguments: dict[str, Any] | None = None
    interval_seconds: float = Field(default=30, ge=1, le=86_400)
    failures: int = Field(default=3, ge=1, le=100)

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if [self.url, self.path, self.arguments].count(None) != 2:
            raise ValueError("give one of `url`, `path` and `arguments`")
        return self


class UnsupportedReason(NamedTuple):
    """Why this release cannot run a stored version."""

    reason: str
    hides_policy: bool
    """Whether the unreadable part could restrict who may call the skill."""


class Manifest(Model):
    always_stored = (
        *("when_to_use", "when_not_to_use", "examples", "requires", "postconditions", "visibility", "tags"),
        *("tier", "dependencies", "breaker", "store_payloads", "files", "invariants", "metadata"),
    )

    id: SkillId
    version: VersionText
    name: str | None = None
    description: str
    when_to_use: list[str] = Field(default_factory=list)
    when_not_to_use: list[str] = Field(default_factory=list)
    fallback: str | None = None
    examples: list[Example] = Field(default_factory=list)
    instructions: str | None = None

    parameters: Schema | None = None
    output: Schema | None = None
    context: Schema | None = None
    requires: list[Rule] = Field(default_factory=list)
    postconditions: list[Rule] = Field(default_factory=list)
    summary: str | None = Field(default=None, max_length=MAX_EXPRESSION_LENGTH)

    owner: Name | None = None
    permission_level: Level
    requires_approval: bool
    visibility: Literal["organization", "team"] = "organization"
    domain: Name | None = None
    tags: list[Tag] = Field(default_factory=list)
    tier: Literal["core", "standard"] = "standard"
    specificity: Literal["vertical", "general"] | None = None

    dependencies: Dependencies = Dependencies()
    executor: Executor | None = None
    entry: EntryPoint | None = None
    breaker: BreakerSettings = BreakerSettings()
    health: HealthCheck | None = None
    store_payloads: bool = True
    files: dict[str, str] = Field(default_factory=dict, description="The digest of each file, by path.")

    notes: str | None = None
    invariants: list[str] = Field(default_factory=list)
    changelog: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def key(self) -> str:
        return skill_key(self.id)

    @property
    def semver(self) -> Version:
        return parse_version(self.version)

    @property
    def unsupported(self) -> UnsupportedReason | None:
        """Set only by `load_manifest`."""
        return None

    @property
    def is_callable(self) -> bool:
        """False for a skill that is instructions to read."""
        return not (self.executor is None and self.parameters is None and self.entry is None)

    @property
    def lacks_executor(self) -> bool:
        return self.is_callable and self.executor is None and not self.unsupported

    @property
    def steps(self) -> list[tuple[str, str]]:
        """The id and version range of each skill that a composite may call."""
        return self.executor.skills_called() if isinstance(self.executor, CompositeExecutor) else []

    @property
    def needs(self) -> list[tuple[str, str]]:
        """The id and version range of each skill that this one depends on, steps included."""
        return list(dict.fromkeys([*self.dependencies.skills.items(), *self.steps]))

    def document(self) -> dict[str, Any]:
        """The manifest as it is stored and shown."""
        return to_stored(self)
