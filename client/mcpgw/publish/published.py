"""The one shape that every kind of object is brought into."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from mcpgw.explain import explain

MAX_NAME_LENGTH = 128
progress_handler: ContextVar[Callable[[str], None]] = ContextVar("progress_handler")


class Refused(Exception):
    """A failure whose text is all that the caller needs: no type name, no traceback."""


@dataclass
class Published:
    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[dict[str, Any]], Awaitable[Any]]

    @property
    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "inputSchema": {"type": "object", **self.schema}}


def check(schema: dict[str, Any], arguments: dict[str, Any]) -> None:
    if advice := explain(schema, arguments):
        raise Refused(advice)


def report(message: str) -> None:
    """Tell the caller that the current call is moving, which restarts the gateway's `call_timeout`."""
    if handler := progress_handler.get(None):
        handler(message)


def without_text_defaults(properties: dict[str, Any]) -> dict[str, Any]:
    """`token: str = os.environ[…]` must not put a secret in the catalog. Numbers and choices keep their default."""

    def is_shown(schema: dict[str, Any]) -> bool:
        default = schema.get("default")
        return isinstance(default, (int, float)) or default in schema.get("enum", ())

    return {
        name: {key: value for key, value in schema.items() if key != "default" or is_shown(schema)}
        for name, schema in properties.items()
    }


def tool_name(text: str) -> str:
    """`text` without the spaces and punctuation that MCP advises against."""
    return re.sub(r"[^\w.-]+", "_", text.strip())[:MAX_NAME_LENGTH]


def is_a(thing: object, package: str, class_name: str) -> bool:
    """`isinstance` or `issubclass`, without importing a framework that the user may not have."""
    ancestors = (thing if isinstance(thing, type) else type(thing)).__mro__
    return any(each.__name__ == class_name and each.__module__.partition(".")[0] == package for each in ancestors)
