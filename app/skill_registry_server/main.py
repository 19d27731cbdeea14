"""Puts the parts together as one ASGI application."""

import gc
import os
import re
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from time import perf_counter
from types import FrameType

import structlog
from starlette.routing import Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skill_registry_server.api.application import rest_api
from skill_registry_server.api.shortcuts import SHORTCUTS
from skill_registry_server.core.clock import Clock
from skill_registry_server.core.settings import Settings
from skill_registry_server.jobs import start_jobs
from skill_registry_server.mcp.adapter import McpAdapter
from skill_registry_server.registry import Registry
from skill_registry_server.telemetry.logs import configure_logs, request_id
from skill_registry_server.telemetry.metrics import count_request
from skill_registry_server.telemetry.tracing import start_tracing
from skill_registry_server.web.site import point_to_metadata

log = structlog.get_logger()
_is_request_id = re.compile(rb"[\w.:=-]{1,128}").fullmatch


class Application:
    """Gives each request an id and the registry, and hands it to a door."""

    def __init__(self, settings: Settings, clock: Clock | None = None) -> None:
        self.registry = Registry(settings, clock or Clock())
        self._api = rest_api()
        self._mcp = McpAdapter(self.registry)
        self._lifespan = Router(lifespan=self._running)

    @asynccontextmanager
    async def _running(self, _: object) -> AsyncIterator[None]:
        tracing = start_tracing()
        self.registry.invoker.tracing = tracing is not None
        async with self.registry.running():
            start_jobs(self.registry)
            if threading.current_thread() is threading.main_thread():
                self._own_the_process()
            yield
        if tracing:
            tracing.shutdown()

    def _own_the_process(self) -> None:
        # What is loaded by now stays, and scanning it again and again shows in the slowest calls.
        gc.freeze()
        gc.set_threshold(20_000, 20, 100)
        for number in (signal.SIGTERM, signal.SIGINT):
            if callable(stop_server := signal.getsignal(number)):
                signal.signal(number, partial(self._drain, stop_server))

    def _drain(self, stop_server: Callable[..., object], number: int, frame: FrameType | None) -> None:
        self.registry.draining = True
        stop_server(number, frame)

    def _door(self, scope: Scope) -> ASGIApp:
        shortcut = SHORTCUTS.get((scope["method"], scope["path"]))
        if shortcut and not scope["query_string"] and not self.registry.invoker.tracing:
            return shortcut
        if scope["path"] in ("/mcp", "/mcp/"):
            return self._mcp
        if scope["path"] == "/console" or scope["path"].startswith("/console/"):
            from skill_registry_server.console.application import console

            return console()
        return self._api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._lifespan(scope, receive, send)
        scope["registry"] = self.registry
        identifier = _request_id(scope)
        request_id.set(identifier.decode())
        started, status = perf_counter(), 500

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", identifier)]
                if status == 401 and self.registry.settings.oidc_issuer:
                    point_to_metadata(scope, message)
            await send(message)

        try:
            await self._door(scope)(scope, receive, send_with_id)
        finally:
            count_request(status)
            if status >= 400 or scope["path"] not in _QUIET:
                _log_request(scope, status, perf_counter() - started)


_QUIET = frozenset({"/v1/invoke", "/v1/search", "/v1/me/skills", "/mcp", "/healthz", "/readyz", "/metrics"})
"""Logged only when they fail. Calls and searches have a log of their own."""


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _is_request_id(value):
            return bytes(value)
    return os.urandom(8).hex().encode()


def _log_request(scope: Scope, status: int, seconds: float) -> None:
    path = scope["path"][:300]
    log.info(
        "request",
        method=scope["method"],
        # Outside the API, the rest of a path may be a credential.
        path=path if path.startswith("/v1/") else "/".join(path.split("/")[:2]),
        status=status,
        duration_ms=round(seconds * 1000, 1),
        principal=getattr(scope.get("actor"), "name", None),
    )


def create_app() -> Application:
    """What each worker process runs."""
    settings = Settings()
    configure_logs(settings.log_level)
    return Application(settings)
