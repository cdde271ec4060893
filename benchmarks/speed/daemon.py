"""mcpgw with its default settings, the call log on, in a home of its own."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.clients import HttpClient, LineClient, NumberingClient
from benchmarks.speed.endpoints import PROGRAMS, Endpoint, over_http, piped
from mcpgw import launch
from tests.support.project import MCPGW, Project, eventually
from tests.support.upstreams import table_of


def only(upstream, **keys):
    """One server whose tools keep their names, as they do through the peers."""
    table = {"url": upstream} if isinstance(upstream, str) else table_of(upstream)
    return {"upstream": {**table, "prefix": "", **keys}}


class Daemon(Project):
    def dial(self):
        connection = launch.dial(self.location)
        return LineClient(connection, connection, connection.close)

    def ask(self, method, params=None):
        with contextlib.closing(self.dial()) as client:
            return client.request(method, params)

    def by_socket(self, label="mcpgw, socket"):
        return Endpoint(label, lambda: self.dial().initialize(), self.pid)

    def by_connect(self, *refs, label="mcpgw, `connect`"):
        # A daemon that `connect` has started is not the benchmark's to kill.
        return piped(label, [MCPGW, "connect", *refs], env=self.env, with_family=False)

    def by_http(self, label="mcpgw, HTTP"):
        url, headers = self._http()
        return over_http(label, url, self.pid, headers)

    def by_changing_http(self, label="mcpgw, HTTP, each head new"):
        url, headers = self._http()
        return Endpoint(label, lambda: NumberingClient(url, headers).initialize(), self.pid)

    def by_stateless_http(self, label="mcpgw, HTTP 2026-07-28"):
        url, headers = self._http()
        return Endpoint(label, lambda: HttpClient(url, headers, modern=True), self.pid)

    def _http(self):
        if not hasattr(self, "_token"):
            self._token = self.run("token", "create", "benchmark").stdout.strip()
        base = self.ask("mcpgw/status")["http"]
        return f"{base}/mcp", {"Authorization": f"Bearer {self._token}", "Origin": base}


@contextlib.contextmanager
def configured(servers, *, http=True):
    with tempfile.TemporaryDirectory(prefix="gw", dir="/tmp") as home, Daemon(Path(home).resolve()) as daemon:
        daemon.env["HF_HUB_OFFLINE"] = "1"
        yield daemon.write(servers, **({"http": {"port": 0}} if http else {}))


@contextlib.contextmanager
def running(servers, *, http=True):
    with configured(servers, http=http) as daemon:
        with daemon.start().by_socket().clients(1) as (client,):
            client.request("tools/list")  # stores the lists for a client of these capabilities
        yield daemon


@contextlib.contextmanager
def unobserved(servers):
    with configured(servers) as daemon:
        command = [sys.executable, PROGRAMS / "run_unobserved.py", "serve"]
        with subprocess.Popen(command, env=daemon.env, stderr=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: launch.dial(daemon.location)).close()
                yield daemon
            finally:
                process.terminate()
