"""A call as it is asked for, and as it runs."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from skill_registry_server.access.principal import Principal
from skill_registry_server.catalog.entries import Release
from skill_registry_server.catalog.permission import Access
from skill_registry_server.core.errors import FieldError
from skill_registry_server.manifest.fields import Level
from skill_registry_server.masking.masker import Secrets
from skill_registry_server.outbound.client import ConnectionPool, Progress

Effect = Literal["no", "maybe", "yes"]


@dataclass(slots=True)
class CompositePlan:
    """What a composite shares with the composites among its steps, at any depth."""

    steps: dict[tuple[str, str], Access]
    """By id and version range."""
    effects: dict[str, Effect] = field(default_factory=dict)
    """Of each composite that has run, and each step that was never sent, by invocation id."""


@dataclass(slots=True)
class Call:
    caller: Principal
    skill: str
    arguments: Any = None
    version: str | None = None
    context: dict[str, Any] | None = None
    trace_id: str | None = None
    decision_id: str | None = None
    idempotency_key: str | None = None
    summary_only: bool = False
    traceparent: str | None = None
    source: Literal["agent", "step", "trial", "probe", "replay"] = "agent"
    parent_id: str | None = None
    deadline: float | None = None
    """On the event loop's clock. The skill's own timeout applies as well."""
    secrets: Secrets | None = None
    """Shared by a composite and its steps."""
    plan: CompositePlan | None = None


class ExecutorResult(NamedTuple):
    """What an executor gives back, before it is checked."""

    data: Any
    summary: str | None = None
    message: str | None = None
    has_data: bool = True
    """False for an empty reply, which is a success whatever the output schema."""


class CallContext:
    """One invocation on its way through the pipeline. Executors read it, and may add to `details`."""

    __slots__ = (
        "access",
        "arguments",
        "at",
        "call",
        "context",
        "deadline",
        "details",
        "has_row",
        "id",
        "idempotency_digest",
        "is_write",
        "key_taken",
        "mended",
        "pool",
        "progress",
        "release",
        "started",
    )
    access: Access
    release: Release
    deadline: float
    pool: ConnectionPool

    def __init__(self, call: Call, invocation_id: str, at: float, started: float) -> None:
        self.call = call
        self.id = invocation_id
        self.at = at
        self.started = started
        self.arguments: Any = call.arguments
        self.context: dict[str, Any] = {}
        """The context parameters that the skill declares."""
        self.progress = Progress()
        """An executor sets `progress.connected` once its request may have left."""
        self.mended: list[FieldError] = []
        self.details: dict[str, Any] = {}
        """Kept with the call's record."""
        self.idempotency_digest: str | None = None
        self.is_write = self.has_row = self.key_taken = False

    def aim(self, access: Access) -> None:
        self.access = access
        self.release = access.release
        self.is_write = access.policy.level is not Level.READ

    @property
    def target(self) -> Release | None:
        """None if the call was refused before a version was chosen."""
        return getattr(self, "release", None)
