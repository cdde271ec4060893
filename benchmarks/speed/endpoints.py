"""An endpoint is one way to an upstream server: direct, through mcpgw, or through a peer."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.speed import load
from benchmarks.speed.clients import PATIENCE, Client, Failed, HttpClient, LineClient

PROGRAMS = Path(__file__).with_name("programs")
ECHO = [sys.executable, "-IS", str(PROGRAMS / "echo.py")]
WARM_UP_SECONDS = 0.1  # before each sample
WARM_UP_CALLS = 8000  # once, before the first
LONGEST_WARM_UP_SECONDS = 5


@dataclass
class Endpoint:
    label: str
    connect: Callable[[], Client]  # gives a client that has done its handshake
    pid: int | None = None  # of the gateway
    join: Callable[[Client], Client] | None = None  # gives a further client on the first one's session or pipe

    @property
    def is_peer(self):
        return not self.label.startswith(("mcpgw", "direct"))

    @contextlib.contextmanager
    def clients(self, count):
        made = [self.connect()]
        try:
            while len(made) < count:
                made.append(self.join(made[0]) if self.join else self.connect())
            yield made
        finally:
            for client in reversed(dict.fromkeys(made)):
                client.close()

    def sample(self, count, seconds, size=64):
        with self.clients(count) as clients:
            load.run(clients, WARM_UP_SECONDS)
            before = self._cpu_seconds()
            sample = load.run(clients, seconds, size)
            sample.cpu = 1e6 * (self._cpu_seconds() - before) / sample.calls
            return sample

    def warm_up(self):
        """Node's compiler needs some thousands of calls to reach its speed."""
        deadline, calls = time.monotonic() + LONGEST_WARM_UP_SECONDS, 0
        with self.clients(16) as clients:
            while calls < WARM_UP_CALLS and time.monotonic() < deadline:
                calls += load.run(clients, WARM_UP_SECONDS).calls

    def memory(self):
        """Resident MiB of the gateway's process. Its servers are not counted."""
        return psutil.Process(self.pid).memory_info().rss / 2**20

    def peak_memory(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def _cpu_seconds(self):
        return sum(psutil.Process(self.pid).cpu_times()[:2]) if self.pid else 0


def stop(process):
    """End a child and all that it started."""
    family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.kill()
    process.wait()
    for member in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


def child(argv, *, with_family=True, **options):
    """A client on the pipes of a new process, before its handshake."""
    process = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options
    )

    def close():
        with process:
            stop(process) if with_family else process.kill()

    return LineClient(process.stdout, process.stdin, close)


def piped(label, argv, **options):
    """One process on stdio. More clients are more calls in flight on its one pipe."""
    return Endpoint(label, lambda: child(argv, **options).initialize(), join=lambda first: first)


@contextlib.contextmanager
def listening(command, env=os.environ):
    """Run `command(port)` on a free loopback port; gives the process and its base URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # stdin stays open, since supergateway ends when it closes.
    quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command(port)], env=env, **quiet) as process:
        try:
            _await_port(process, port)
            yield process, f"http://127.0.0.1:{port}"
        finally:
            stop(process)


def _await_port(process, port):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.005)
    raise Failed(f"it did not start: {' '.join(process.args)}")


@contextlib.contextmanager
def echo_on_http(*, events=False):
    option = "--events" if events else "--http"
    with listening(lambda port: [sys.executable, "-I", PROGRAMS / "echo.py", option, port]) as (_, url):
        yield url


def over_http(label, url, pid=None, headers=()):
    return Endpoint(label, lambda: HttpClient(url, headers).initialize(), pid)
