"""The settings that all executors share, and those that remote executors share."""

from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from skill_registry_server.core.model import Model
from skill_registry_server.manifest.fields import Name


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a full http:// or https:// address")
    if "@" in parts.netloc:
        raise ValueError("an address may not hold credentials; store a secret and name it in `auth`")
    if not url.isprintable() or " " in url or "\\" in url or set("{}") & set(parts.netloc):
        raise ValueError("an address may not hold spaces, backslashes, or a placeholder in its host")
    return url


def _check_path(path: str) -> str:
    if not path.startswith("/") or ".." in path.replace("%2e", ".").replace("%2E", ".").split("/"):
        raise ValueError("a path starts with / and has no .. in it")
    _check_url("http://service" + path)
    return path


Url = Annotated[str, Field(max_length=2000), AfterValidator(_check_url)]
UrlPath = Annotated[str, Field(max_length=2000), AfterValidator(_check_path)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class OldDefault(int):
    """The `max_concurrency` that release 0.1.0 stored when a manifest set none. It is shown, and caps nothing."""


OLD_MAX_CONCURRENCY = OldDefault(100)
MAX_TIMEOUT_SECONDS = 3600


class BaseExecutor(Model):
    always_stored: ClassVar[tuple[str, ...]] = ("type", "timeout_seconds")

    timeout_seconds: float = Field(default=30, gt=0, le=MAX_TIMEOUT_SECONDS)
    max_concurrency: int | None = Field(default=None, ge=1, le=10_000)

    @property
    def total_seconds(self) -> float:
        """How long a call may take, with its job."""
        job = getattr(self, "job", None)
        return self.timeout_seconds + (job.timeout_seconds if job else 0)

    @property
    def cap(self) -> int | None:
        return None if isinstance(self.max_concurrency, OldDefault) else self.max_concurrency


class ExecutorAuth(Model):
    """Names a secret of the owning team, and how it is sent."""

    always_stored = ("scheme",)

    secret: Name
    scheme: Literal["bearer", "header", "basic", "query", "signature"] = "bearer"
    header: HeaderName | None = None
    name: str | None = Field(default=None, min_length=1, max_length=200)

    @model_validator(mode="after")
    def _check_scheme(self) -> Self:
        if (self.scheme == "header") != (self.header is not None):
            raise ValueError("`header` names the header for `scheme: header`; give both or neither")
        if (self.scheme == "query") != (self.name is not None):
            raise ValueError("`name` names the parameter for `scheme: query`; give both or neither")
        return self


class RemoteExecutor(BaseExecutor):
    url: Url | None = None
    service: Name | None = None
    path: UrlPath | None = None
    auth: ExecutorAuth | None = None

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if (self.url is None) == (self.service is None) or (self.url and self.path):
            raise ValueError("give either `url`, or `service` with an optional `path`")
        return self
