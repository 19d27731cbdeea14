"""The values that the client returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from skill_registry.agent.content import as_text, notice_in, texts_beside, without_files
from skill_registry.errors import Problem
from skill_registry.files import File, files_in

ToolFormat = Literal["openai", "openai-responses", "anthropic", "gemini", "mcp"]
Json = dict[str, Any]
_MAX_FILES_NAMED = 20
_ERROR_FIELDS = ("errors", "fallback", "approval_id", "retry_after")


def _is_binary(block: Json) -> bool:
    return block["type"] in ("image", "audio") or "blob" in block.get("resource", ())


def _known_fields(model: Any, body: Mapping[str, Any]) -> Json:
    """The fields of the body that the model has. A newer registry may send more."""
    return {each.name: body[each.name] for each in fields(model) if body.get(each.name) is not None}


def tools_in(body: Mapping[str, Any]) -> list[Any]:
    """The tools of a formatted list or search, with the one that reads large results."""
    match body.get("tools"), body.get("result_tool"):
        case [{"functionDeclarations": functions}], dict(reader):
            return [{"functionDeclarations": [*functions, reader]}]
        case list(tools), reader:
            return [*tools, reader] if reader else list(tools)
    return []


def prompt_in(body: Mapping[str, Any]) -> str:
    """The same, for the format `prompt`."""
    return "\n\n".join(filter(None, (body["prompt"], body.get("result_tool")))) if "prompt" in body else ""


@dataclass(frozen=True, slots=True)
class Skill:
    id: str
    version: str
    description: str
    kind: Literal["tool", "instructions"] = "tool"
    parameters: Json | None = None
    output: Json | None = None
    when_to_use: list[str] = field(default_factory=list)
    when_not_to_use: list[str] = field(default_factory=list)
    examples: list[Json] = field(default_factory=list)
    fallback: str | None = None
    permission_level: Literal["read", "write", "admin"] = "write"
    requires_approval: bool = False
    timeout_seconds: float | None = None
    tier: str = "standard"
    domain: str | None = None
    tags: list[str] = field(default_factory=list)
    deprecation: Json | None = None
    score: float | None = None

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        return cls(**_known_fields(cls, body))


@dataclass(frozen=True, slots=True)
class Found:
    """A search's results. `tools` or `prompt` is filled if a format was asked for."""

    decision_id: str | None
    mode: str
    results: list[Skill]
    core: list[Skill]
    tools: list[Any]
    prompt: str

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        results = [Skill.from_json(each) for each in body.get("results", [])]
        core = [Skill.from_json(each) for each in body.get("core", [])]
        return cls(body["decision_id"], body["mode"], results, core, tools_in(body), prompt_in(body))


@dataclass(frozen=True, slots=True)
class Answer:
    """How a call ended. A failure is an answer too, since the model should read it."""

    status: int
    """The HTTP status, or 0 if the registry did not answer."""
    body: Json = field(repr=False)
    """The answer as it came, which is what its receipt signs."""
    code: str
    message: str = ""
    data: Any = None
    summary: str | None = None
    retryable: bool = False
    errors: list[Json] = field(default_factory=list)
    mended: list[Any] = field(default_factory=list)
    fallback: str | None = None
    deprecation: str | None = None
    approval_id: str | None = None
    retry_after: int | None = None
    invocation_id: str | None = None
    skill: str | None = None
    version: str | None = None
    receipt: str | None = None
    idempotency_key: str | None = None
    """The key that was sent. Repeating the call with it cannot write twice."""
    content: list[Json] = field(default_factory=list, repr=False)
    """The parts of the reply that are not data, as MCP content blocks."""
    headers: dict[str, str] = field(default_factory=dict)
    excerpt: list[str] = field(default_factory=list, repr=False)
    """What the model reads in place of a result that is too long for it."""

    @classmethod
    def from_json(cls, status: int, body: Json, idempotency_key: str | None = None) -> Self:
        known = {"message": body.get("detail", "")} | _known_fields(cls, body)
        known |= {"status": status, "body": body, "idempotency_key": idempotency_key}
        return cls(**known)

    @property
    def ok(self) -> bool:
        return self.code == "ok"

    @property
    def files(self) -> list[File]:
        """The images, audio and other files in `content`."""
        return files_in(self.content)

    @property
    def for_model(self) -> Json:
        """What the model needs to know, by name: `output` and what came with it, or the fields of a failure."""
        if self.excerpt:
            return {"output" if self.ok else "message": self.text}
        data, content = without_files(self.data, self.content), texts_beside(self.data, self.content)
        if not self.ok:
            shown = {"code": self.code, "message": self.message, "retryable": self.retryable}
            more = {name: getattr(self, name) for name in _ERROR_FIELDS} | {"data": data}
        else:
            shown = {"output": data}
            more = {"message": self.message if notice_in(self.message) else None}
        more |= {"content": content, "headers": self.headers}
        return shown | {name: value for name, value in more.items() if value}

    @property
    def text(self) -> str:
        """What to show the model: the data and what came with it, or else what went wrong and how to go on."""
        if self.excerpt:
            files = texts_beside(None, [each for each in self.content if _is_binary(each)][:_MAX_FILES_NAMED])
            return "\n".join([*files, *self.excerpt])
        shown = self.for_model
        if not self.ok:
            return as_text(shown)
        output = self.summary if self.data is None else shown["output"]
        parts = [output, *shown.get("content", ()), shown.get("message")]
        lines = [as_text(part) for part in parts if part is not None] or ["ok"]
        return "\n".join([*lines, as_text({"headers": self.headers})] if self.headers else lines)

    def unwrap(self) -> Any:
        """The data. Raises Problem if the call failed."""
        if not self.ok:
            raise Problem(self.status, self.body)
        return self.data
