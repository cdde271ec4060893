"""How one server has been doing, over all of its instances."""

import math

from gateway.servers.resolved import Resolved
from gateway.servers.server import Server
from transports.protocol.backoff import Backoff
from transports.protocol.failure import Failure

_LONGEST_LOCAL_BACKOFF = 30
_LONGEST_REMOTE_BACKOFF = 5  # a try costs no process


def new_backoff(server: Server, free: int = 0) -> Backoff:
    cap = _LONGEST_REMOTE_BACKOFF if server.settings.is_remote else _LONGEST_LOCAL_BACKOFF
    return Backoff(cap, free=free)


class Health:
    def __init__(self) -> None:
        self.has_started = False
        self.restarts = 0
        self.skipped = 0  # lines of its output that were no messages
        self.call_failure: Failure | None = None  # why the last call did not reach it
        self.start_failure: Failure | None = None  # why the last start failed
        self.start_seconds: float | None = None  # its quickest start, since a download or a busy machine may slow one
        self._starts: dict[int, Backoff] = {}

    def starts(self, resolved: Resolved) -> Backoff:
        """One caller's folder or variables may be why a server does not start, and must not lock the others out."""
        backoff = self._starts.pop(resolved.identity, None) or new_backoff(resolved.server)
        self._starts[resolved.identity] = backoff
        if len(self._starts) > resolved.server.most_remembered:
            del self._starts[next(iter(self._starts))]
        return backoff

    def started(self, resolved: Resolved, began: float, now: float) -> None:
        self.starts(resolved).started(now)
        self.has_started = True
        self.start_seconds = min(now - began, self.start_seconds or math.inf)
        self.call_failure = None
        self.start_failure = None

    def start_failed(self, resolved: Resolved, failure: Failure, now: float) -> None:
        resolved.server.note_failure()
        self.starts(resolved).failed(failure, now)
        self.start_failure = failure.copy()

    def call_ended(self, failure: Failure | None) -> None:
        self.call_failure = failure.copy() if failure else None

    def count_restart(self) -> None:
        self.restarts += 1

    def count_skipped(self) -> None:
        self.skipped += 1

    def reset_backoff(self) -> None:
        for backoff in self._starts.values():
            backoff.reset()
