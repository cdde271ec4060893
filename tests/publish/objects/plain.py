"""Functions that need only the standard library."""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import enum
import functools
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from mcpgw.publish import report

print("a banner at import")


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclasses.dataclass
class Line:
    product: str
    size: Size = Size.SMALL


class Address(TypedDict):
    city: str


def add(a: int, b: Annotated[int, "What to add."] = 1) -> int:
    """Add two numbers."""
    return a + b


def typed(
    lines: list[Line],
    /,
    day: datetime.date,
    to: Address,
    pair: tuple[int, str],
    folder: Path,
    amount: float | int,
    speed: Literal["slow", "fast"] = "slow",
    token: str = "a secret default",
    note: str = None,  # noqa: RUF013
):
    return repr([lines, day, to, pair, folder, amount, speed, note])


def search(limit: int = 1, **filters):
    return {"limit": limit, **filters}


def give(kind: str):
    return {
        "nothing": None,
        "record": Line("tea"),
        "list": [1, {2}, datetime.date(2030, 1, 2), float("nan")],
        "generator": (letter for letter in "ab"),
        "png": b"\x89PNG\r\n\x1a\n",
        "bytes": b"\0\1",
        "surrogate": "a\udc80",
        "large": "é\n" * 2_000_000,
    }[kind]


def fail(how: str):
    raise {"error": ValueError("no such order"), "exit": SystemExit(3), "cancel": asyncio.CancelledError()}[how]


def noisy() -> str:
    forged = '{"jsonrpc": "2.0", "id": 1, "result": {"content": []}}'
    print(forged)
    print("half a line", end="", file=sys.__stdout__, flush=True)
    os.write(1, b"\xff from the descriptor\n")
    subprocess.run(["sh", "-c", "echo from a child; cat"], check=True)
    return f"read {sys.stdin.read()!r}"


meeting = threading.Barrier(2)
cancelled = asyncio.Event()


def meet() -> str:
    meeting.wait(30)
    return "met"


async def wait() -> None:
    report("waiting")
    try:
        await asyncio.Event().wait()
    finally:
        cancelled.set()


async def after_cancel() -> str:
    await cancelled.wait()
    return "it was cancelled"


def block() -> None:
    report("blocked")
    threading.Event().wait()


def steps(count: int) -> str:
    for step in range(count):
        report(f"step {step}")
    return "done"


def read(name: str, folder: str) -> str:
    return f"{folder}/{name}"


class Counter:
    """Count calls."""

    count = 0

    def __call__(self) -> int:
        self.count += 1
        return self.count


named = {"read docs": functools.partial(read, folder="docs"), "count": Counter()}
tools = [add, typed, search, give, fail, noisy, meet, wait, after_cancel, block, steps, named]
twice = [add, add]
empty = []
number = 7
