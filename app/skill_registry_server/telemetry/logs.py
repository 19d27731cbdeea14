"""One JSON object a line on standard error, for this program and its libraries alike."""

import logging
import sys
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict, Processor

from skill_registry_server.masking.masker import mask_text

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def _add_request_id(_: object, __: str, event: EventDict) -> EventDict:
    if current := request_id.get():
        event["request_id"] = current
    event.pop("color_message", None)
    return event


def _mask_secrets(_: object, __: str, event: EventDict) -> EventDict:
    """Mask every string, since an exception's text or a request's path may quote a secret."""
    return {name: mask_text(value) if isinstance(value, str) else value for name, value in event.items()}


def configure_logs(level: str) -> None:
    processors: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _add_request_id,
        structlog.processors.format_exc_info,
        _mask_secrets,
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*processors, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
