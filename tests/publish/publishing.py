"""`python -m mcpgw.publish` as a process."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.project import ROOT
from tests.support.wire import Wire

OBJECTS = Path(__file__).with_name("objects")
# -S hides every installed package, as in an environment that holds the client alone.
BARE_PYTHON = [sys.executable, "-S"]
BARE_ENV = {"PYTHONPATH": str(ROOT / "client"), "PATH": os.environ["PATH"]}


def command(*targets, python=BARE_PYTHON):
    return [*python, "-m", "mcpgw.publish", *map(str, targets)]


@contextlib.contextmanager
def published(*targets, python=BARE_PYTHON, env=BARE_ENV, cwd=OBJECTS, stderr=None, patience=40):
    """A Wire to the server, with its `process` and its `tools` by name."""
    ours, theirs = socket.socketpair()
    with theirs:
        argv = command(*targets, python=python)
        process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=stderr, env=env, cwd=cwd)
    with process, contextlib.closing(Wire(ours)) as wire:
        try:
            ours.settimeout(patience)
            wire.process = process
            wire.tools = {tool["name"]: tool for tool in wire.initialize().result("tools/list")["tools"]}
            yield wire
        finally:
            process.kill()


def start_call(wire, tool, token, /, **arguments):
    return wire.send("tools/call", {"name": tool, "arguments": arguments, "_meta": {"progressToken": token}})


def failure_of(result):
    assert result.get("isError"), result
    return "\n".join(block["text"] for block in result["content"])
