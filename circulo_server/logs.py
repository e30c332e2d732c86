"""Logs: one JSON object a line, on standard error."""

import json
import logging
import traceback
from datetime import UTC, datetime

from opentelemetry import trace


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if (span := trace.get_current_span().get_span_context()).is_valid:
            line |= {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}
        if record.name == "asyncio":
            # asyncio's further lines print the task, which includes the exception's message.
            line["message"] = record.getMessage().partition("\n")[0]
        if record.exc_info and (error := record.exc_info[1]):
            # The exception's type and stack, but never its message, which may contain users' text.
            line["error"] = type(error).__name__
            line["stack"] = [
                f"{f.filename}:{f.lineno} {f.name}"
                for f in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("circulo_core").setLevel(logging.INFO)
