"""One JSON object a line, on standard error."""

import json
import logging
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# Nothing logs a secret on purpose. This is for one that a client sent in the wrong field.
_SECRET = re.compile(r"(as_[a-z]+_)[\w-]{20,}")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name.lstrip("_"),
            "pid": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if current := request_id.get():
            line["request_id"] = current
        if record.exc_info and (error := record.exc_info[1]):
            # Where and what kind, but not its message, which can quote the request.
            line["error"] = f"{type(error).__module__}.{type(error).__qualname__}"
            frames = traceback.extract_tb(error.__traceback__)
            line["stack"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        return _SECRET.sub(r"\1...", json.dumps(line, default=str))


def log_config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`. The level is only ours: libraries log URLs and tokens at theirs."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
        "handlers": {
            "stderr": {"class": "logging.StreamHandler", "formatter": "json", "level": level.upper()}
        },
        "root": {"handlers": ["stderr"], "level": "ERROR"},
        "loggers": {"authserver": {"level": level.upper()}},
    }
