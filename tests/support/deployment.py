"""A daemon and the SDK servers behind it, kept for many tests, with a way in through each front door."""

import contextlib
import functools
import tempfile
import uuid
from pathlib import Path

from mcpgw import launch
from tests.support.caller import Caller
from tests.support.links import HttpLink, SocketLink, SseLink, StdioLink
from tests.support.project import MCPGW, Project
from tests.support.upstreams import Remote

DOORS = ["socket", "connect", "http", "sse"]


class Deployment(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self._remotes = self.enter_context(contextlib.ExitStack())  # they outlive the daemon
        home = self.enter_context(tempfile.TemporaryDirectory(prefix="gw", dir="/tmp"))
        self.project = self.enter_context(Project(Path(home).resolve()))
        self._tokens = {}

    def remote(self, era, *options):
        return self._remotes.enter_context(Remote(era, *options))

    def start(self, servers, **tables):
        self.project.write(servers, **tables).start()
        return self

    @functools.cached_property
    def url(self):
        return self.project.status()["http"]

    def authorization(self, name):
        if name not in self._tokens:
            self._tokens[name] = self.project.run("token", "create", name).stdout.strip()
        return {"authorization": f"Bearer {self._tokens[name]}"}

    def link(self, door, name="test"):
        if door == "socket":
            return SocketLink(launch.dial(self.project.location))
        if door == "connect":
            return StdioLink([MCPGW, "connect"], env=self.project.env, cwd=self.project.folder)
        if door == "sse":
            return SseLink(f"{self.url}/sse", self.authorization(name))
        # Without the header, all stateless requests with this token would be one client, across tests.
        return HttpLink(f"{self.url}/mcp", self.authorization(name) | {"mcpgw-session": uuid.uuid4().hex})

    def caller(self, revision, server, *, door="socket", name="test", attach=None, **options):
        """A new client, past its opening, whose tool calls go to `server`."""
        caller = Caller(self.link(door, name), revision, name=name, prefix=f"{server}__", **options)
        if attach:
            caller.result("mcpgw/attach", attach)
        return caller.open()
