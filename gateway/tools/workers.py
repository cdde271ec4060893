"""The processes that do what a model asks for and the daemon cannot bound. Each does one job at a time."""

import asyncio
import contextlib
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from gateway import limits
from gateway.relay.clients import Client
from gateway.tools.worker import wire
from mcpgw.launch import INSTANCE_VARIABLE
from transports.protocol.failure import Failure
from transports.protocol.tasks import spawn
from transports.stdio.reaper import Reaper

_PACKAGES = Path(__file__).parents[2]
_PASSED_ON = ("HOME", "PATH", "LD_LIBRARY_PATH")
_MOST_IDLE = 4
_IDLE_SECONDS = 300
_Holder = str | Client  # a token or a user, else a client


class Worker:
    def __init__(self, process: asyncio.subprocess.Process, mark: str) -> None:
        self.process = process
        self.mark = mark

    def send(self, message: wire.Message) -> None:
        assert self.process.stdin
        if not self.process.stdin.is_closing():
            self.process.stdin.write(wire.frame(message))

    async def receive(self) -> wire.Message | None:
        """None if it has ended."""
        assert self.process.stdout
        return await wire.receive(self.process.stdout)


class Workers:
    def __init__(self, reaper: Reaper) -> None:
        self._reaper = reaper
        self._idle: dict[Worker, float] = {}  # since when
        self._taken: dict[Worker, Client] = {}
        self._takers: list[Client] = []  # with those whose worker is starting
        self._suspended: dict[Worker, Callable[[], None]] = {}

    async def take(self, client: Client) -> Worker:
        """Raises Failure. It never waits for another's job."""
        self._make_room(client)
        self._takers.append(client)
        try:
            worker = self._idle_worker() or await self._start()
        except BaseException:
            self._takers.remove(client)
            raise
        self._taken[worker] = client
        return worker

    def suspend(self, worker: Worker, evict: Callable[[], None]) -> None:
        """Its job waits for a person. If another needs the room, `evict` must give it back at once."""
        self._suspended[worker] = evict

    def resume(self, worker: Worker) -> None:
        del self._suspended[worker]

    def give_back(self, worker: Worker, *, is_sound: bool) -> None:
        self._suspended.pop(worker, None)
        self._takers.remove(self._taken.pop(worker))
        if is_sound and len(self._idle) < _MOST_IDLE:
            self._idle[worker] = time.monotonic()
        else:
            self._end(worker)

    def sweep(self, now: float) -> None:
        for worker in [each for each, since in self._idle.items() if now - since > _IDLE_SECONDS]:
            del self._idle[worker]
            self._end(worker)

    async def close(self) -> None:
        workers = [*self._idle, *self._taken]
        self._idle.clear()
        await asyncio.gather(*map(self._end, workers))

    def _make_room(self, client: Client) -> None:
        shares = Counter(map(_holder, self._takers))
        own = shares[_holder(client)]
        if self._takers.count(client) >= limits.WORKERS_PER_CLIENT:
            raise _busy("This client")
        if client.quota and own >= limits.WORKERS_PER_ACCOUNT:
            if not self._evict({client.quota: own}):
                raise _busy("This token or user")
        elif len(self._takers) >= limits.WORKERS:
            no_smaller = {holder: share for holder, share in shares.items() if share >= own}
            if not self._evict(no_smaller):
                raise _busy("The gateway")

    def _evict(self, shares: Mapping[_Holder, int]) -> bool:
        """Of these holders, the one with the most workers loses the job that has been suspended longest."""
        holders = {worker: _holder(self._taken[worker]) for worker in self._suspended}
        candidates = [worker for worker, holder in holders.items() if holder in shares]
        if candidates:
            self._suspended[max(candidates, key=lambda worker: shares[holders[worker]])]()
        return bool(candidates)

    def _idle_worker(self) -> Worker | None:
        while self._idle:
            worker, _ = self._idle.popitem()
            if worker.process.returncode is None:
                return worker
            self._end(worker)
        return None

    async def _start(self) -> Worker:
        mark = self._reaper.new_mark()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-E", "-m", "gateway.tools.worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            cwd=_PACKAGES,
            env={name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {INSTANCE_VARIABLE: mark},
            start_new_session=True,
        )
        self._reaper.started(process.pid)
        return Worker(process, mark)

    def _end(self, worker: Worker) -> asyncio.Task[None]:
        if worker.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.process.pid, signal.SIGKILL)
        return spawn(self._reaper.end(worker.process.pid, worker.mark))


def _holder(client: Client) -> _Holder:
    return client.quota or client


def _busy(who: str) -> Failure:
    return Failure("busy", f"{who} has too many scripts and queries under way. Nothing ran. Wait for one to end.")
