"""A daemon with every door open, to which tests add unruly servers by reloading it."""

import asyncio
import contextlib
import functools
import itertools
import json
import os
import signal
import sys
import time
from urllib.parse import urlsplit

import psutil

from tests.faults.doors import DOORS
from tests.support.project import ROOT
from tests.support.upstreams import Listener, table_of
from tests.support.wire import PATIENCE

# Each way to reach a server, as its path and its options.
TRANSPORTS = {
    "stdio": (None, []),
    "sse": ("/sse", []),
    "http": ("/mcp", []),
    "json": ("/json", []),
    "modern-stdio": (None, ["--modern"]),
    "modern-http": ("/mcp", ["--modern"]),
}
REMOTE = [name for name, (path, _) in TRANSPORTS.items() if path]


async def until(check, seconds=PATIENCE):
    """As `eventually`, but the loop runs meanwhile, and `check` may be a coroutine function."""
    deadline = time.monotonic() + seconds
    while not (value := await found if asyncio.iscoroutine(found := check()) else found):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        await asyncio.sleep(0.02)
    return value


def seen(result):
    """What a call of the unruly server reports of itself."""
    assert not result.get("isError"), result
    return result["structuredContent"]


async def recovered(client, upstream):
    """The first result of `echo` that is no error."""

    async def attempt():
        result = (await client.begin(upstream / "echo")).get("result")
        return None if not result or result.get("isError") else result

    return await until(attempt)


class Upstream:
    """tests/servers/unruly, with its journal. `upstream / "tool"` is that tool's ref."""

    CUT, FORGET = signal.SIGUSR1, signal.SIGUSR2

    def __init__(self, folder, name, transport, *options, **keys):
        self.name = name
        self.journal = folder / f"{name}.journal"
        self.trouble = folder / f"{name}.trouble"
        self.path, implied = TRANSPORTS[transport]
        self.argv = [sys.executable, "-IS", ROOT / "tests/servers/unruly", self.journal, "--name", name]
        self.argv = [*map(str, [*self.argv, "--trouble", self.trouble, *implied, *options])]
        self.listener = Listener([*self.argv, "--http"]) if self.path else None
        self.table = {"url": self.listener.url(self.path), **keys} if self.path else table_of(self.argv, **keys)
        self.journal.touch()

    def __truediv__(self, tool):
        return f"{self.name}#{tool}"

    def events(self, event, **wanted):
        entries = map(json.loads, self.journal.read_bytes().split(b"\n")[:-1])
        return [entry for entry in entries if entry.items() >= {"event": event, **wanted}.items()]

    async def noted(self, event, times=1, **wanted):
        await until(lambda: len(self.events(event, **wanted)) >= times)
        return self.events(event, **wanted)[times - 1]

    async def cut(self):
        await self._signal(self.CUT, "cut")

    async def forget(self):
        await self._signal(self.FORGET, "forgot")

    def stop(self):
        if self.listener:
            self.listener.stop()

    def restart(self):
        port = self.listener.port
        self.stop()
        self.listener = Listener([*self.argv, "--http", "--port", str(port)])
        assert self.listener.port == port

    async def _signal(self, number, event):
        before = len(self.events(event))
        self.listener.process.send_signal(number)
        await self.noted(event, before + 1)


class Rig:
    def __init__(self, project, **settings):
        self.project = project
        self.settings = settings
        self.upstreams = {}
        self.tables = {}  # of servers that are not unruly
        self.clients = []
        self._serials = itertools.count(1)

    def start(self):
        self.write()
        status = self.project.status()
        self.socket, self.port, self.pid = status["socket"], urlsplit(status["http"]).port, status["pid"]
        return self

    @functools.cached_property
    def token(self):
        return self.project.run("token", "create", "tests").stdout.strip()

    def write(self):
        tables = {name: upstream.table for name, upstream in self.upstreams.items()} | self.tables
        self.project.write(tables, gateway=self.settings, http={"port": 0})

    def ask(self, method, params=None):
        with contextlib.closing(self.project.wire()) as wire:
            return wire.result(method, params)

    def reload(self):
        self.write()
        return self.ask("mcpgw/reload")

    def make(self, transport="stdio", *options, name=None, **keys):
        """A server that joins the config at the next write."""
        name = name or f"s{next(self._serials)}"
        self.upstreams[name] = Upstream(self.project.folder, name, transport, *options, **keys)
        return self.upstreams[name]

    def add(self, transport="stdio", *options, **keys):
        """A server whose catalog is stored by the time that this returns."""
        upstream = self.make(transport, *options, **keys)
        self.reload()
        assert self.resolve(upstream.name)["tools"], self.resolve(upstream.name)
        return upstream

    def resolve(self, *refs):
        return self.ask("mcpgw/resolve", {"mcps": refs})

    async def open(self, door="socket", **capabilities):
        self.clients.append(DOORS[door](self, capabilities))
        return await self.clients[-1].open()

    def status(self, upstream):
        return self.project.status(upstream.name)

    def log(self, upstream=None):
        path = self.project.location.logs / (f"servers/{upstream.name}.log" if upstream else "mcpgw.log")
        return path.read_text() if path.exists() else ""

    def memory(self):
        return psutil.Process(self.pid).memory_info().rss

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)

    async def clear(self):
        while self.clients:
            await self.clients.pop().leave()
        self.tables.clear()
        while self.upstreams:
            self.upstreams.popitem()[1].stop()


@contextlib.asynccontextmanager
async def growth(rig):
    """Gives a list, whose one item is by how much the daemon's memory has grown at most."""
    before, most = rig.memory(), [0]

    async def watch():
        while True:
            most[0] = max(most[0], rig.memory() - before)
            await asyncio.sleep(0.005)

    watching = asyncio.create_task(watch())
    try:
        yield most
    finally:
        watching.cancel()
