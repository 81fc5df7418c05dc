"""JSON lines on stderr, or plain lines on a terminal. Arguments and results are never logged."""

import logging
import sys
from typing import Literal

import structlog

from toolbelt.settings import Section


class LogSettings(Section):
    """Logs."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """At `info`, a worker logs one line for each execution."""


def configure() -> None:
    stamped: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*stamped, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(LogSettings().log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries log URLs and headers below WARNING, and those can hold secrets.
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=stamped))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
