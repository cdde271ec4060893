"""What the daemon found wrong with some refs, as an error or as warnings."""

from __future__ import annotations

import inspect
import warnings
from typing import Any

from mcpgw.errors import McpgwError


class McpgwWarning(UserWarning):
    """Something went wrong that does not stop the work at hand."""


class ResolveError(McpgwError):
    """A ref did not give what it names. `problems` holds each one's `ref`, `code`, `message` and `suggestions`."""

    def __init__(self, problems: list[dict[str, Any]]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(_sentence, self.problems))


class UnknownTool(McpgwError, KeyError):
    """A tool set has no tool, or more than one, by that name."""

    __str__ = McpgwError.__str__  # KeyError's would quote it


def plain(code: str, message: str) -> dict[str, Any]:
    """A problem that belongs to no one ref."""
    return {"ref": None, "code": code, "message": message, "suggestions": [], "severity": "error"}


def report(problems: list[dict[str, Any]]) -> None:
    if errors := [problem for problem in problems if problem.get("severity") != "warning"]:
        raise ResolveError(errors)
    for problem in problems:
        warn(_sentence(problem))


def warn(message: str) -> None:
    """Warn at the line that the user can change: the first outside this package and pydantic, which makes Agents."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("mcpgw.", "pydantic.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, McpgwWarning, stacklevel=level)


def did_you_mean(names: list[str]) -> str:
    return f" Did you mean {' or '.join(f'`{name}`' for name in names)}?" if names else ""


def _sentence(problem: dict[str, Any]) -> str:
    message = problem["message"]
    hint = "" if "Did you mean" in message else did_you_mean(problem.get("suggestions", []))
    ref = problem.get("ref")
    return f"{ref}: {message}{hint}" if ref and f"`{ref}`" not in message else f"{message}{hint}"
