"""Servers on the official SDKs, as real processes. tests/servers/sdk/features.py lists what they offer."""

import contextlib
import json
import re
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

from tests.support.environments import python_of

SERVERS = Path(__file__).parents[1] / "servers/sdk"
ERAS = ["legacy", "modern"]
TRANSPORTS = ["stdio", "sse", "streamable-http"]
PATHS = {"sse": "/sse", "streamable-http": "/mcp", "json": "/json"}


def command(era, *options):
    return [python_of("legacy") if era == "legacy" else sys.executable, str(SERVERS / f"{era}.py"), *map(str, options)]


def table_of(argv, **keys):
    return {"command": argv[0], "args": argv[1:], **keys}


def stdio(era, *options, **keys):
    """The config table of a stdio server."""
    return table_of(command(era, *options), **keys)


class Listener(contextlib.AbstractContextManager):
    """A process that prints `listening on PORT`. Nothing waits for that until the port is needed."""

    def __init__(self, argv, **popen):
        self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, **popen)
        self._port = None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._settled = threading.Event()
        self._reader.start()

    def __exit__(self, *_):
        self.stop()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                if found := re.fullmatch(r"listening on (\d+)\n", line):
                    self._port = int(found[1])
                    self._settled.set()
        self._settled.set()

    @property
    def port(self):
        self._settled.wait()
        assert self._port, f"{self.process.args} ended before it listened"
        return self._port

    def url(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def stop(self):
        self.process.kill()
        self.process.wait()


class Remote(Listener):
    """One process that serves both HTTP transports."""

    def __init__(self, era, *options):
        super().__init__(command(era, "--http", *options))

    def table(self, over="streamable-http", **keys):
        """A config table that leaves the transport to be detected. `over` is a key of PATHS."""
        return {"url": self.url(PATHS[over]), **keys}

    def requests(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url("/requests")) as response:
            return json.load(response)
