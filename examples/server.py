#!/usr/bin/env python3
"""A small MCP server on the standard library, so that the repository's config works on any machine with Python."""

import json
import sys
from datetime import datetime, timezone
from typing import Any

notes: list[str] = []


def add(a: float, b: float) -> str:
    """Add two numbers."""
    return str(a + b)


def now() -> str:
    """The time in UTC."""
    return datetime.now(timezone.utc).isoformat(timespec="seconds")  # noqa: UP017 (any python3 runs this file)


def remember(note: str) -> str:
    """Keep a note, and give all notes so far. Each client has notes of its own."""
    notes.append(note)
    return "\n".join(notes)


TOOLS: dict[str, Any] = {tool.__name__: tool for tool in (add, now, remember)}


def definition(name: str) -> dict[str, Any]:
    hints = {key: hint for key, hint in TOOLS[name].__annotations__.items() if key != "return"}
    properties = {key: {"type": "string" if hint is str else "number"} for key, hint in hints.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": TOOLS[name].__doc__, "inputSchema": schema}


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"content": [{"type": "text", "text": TOOLS[name](**arguments)}]}
    except (KeyError, TypeError) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "example", "version": "1"}}
        return {"result": {"protocolVersion": min(params["protocolVersion"], "2025-11-25"), **about}}
    if method == "tools/list":
        return {"result": {"tools": [definition(name) for name in TOOLS]}}
    if method == "tools/call":
        return {"result": call(params["name"], params.get("arguments", {}))}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


for request in map(json.loads, sys.stdin.buffer):
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
