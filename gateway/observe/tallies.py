"""Each server's counts and latencies since the daemon started."""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from gateway.observe.outcomes import ERRORS
from gateway.relay.record import CallRecord
from gateway.servers.servers import Servers

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)
# Agents may name any number of URLs and commands, so those share one tally. No server can have this name.
UNCONFIGURED = "(unconfigured)"
_RECENT_CALLS = 1000


class Tally:
    def __init__(self) -> None:
        self.outcomes = Counter[str]()
        self.seconds = 0.0
        self.within = [0] * len(BOUNDS)  # calls that took no longer than each bound
        self._recent: deque[float] = deque(maxlen=_RECENT_CALLS)

    @property
    def errors(self) -> int:
        return sum(self.outcomes[outcome] for outcome in ERRORS)

    def add(self, outcome: str, durations: list[float]) -> None:
        self.outcomes[outcome] += len(durations)
        self.seconds += sum(durations)
        self._recent.extend(durations)
        durations.sort()
        self.within = [count + bisect_right(durations, bound) for count, bound in zip(self.within, BOUNDS, strict=True)]

    def latency_ms(self) -> dict[str, float] | None:
        """Of the most recent calls."""
        ordered = sorted(self._recent)
        if not ordered:
            return None
        return {f"p{cut}": round(1000 * ordered[len(ordered) * cut // 100], 3) for cut in (50, 95)}


class Tallies:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._by_server: defaultdict[str, Tally] = defaultdict(Tally)

    def current(self) -> dict[str, Tally]:
        """Those of the servers that have been called. A server that has left the config is forgotten."""
        for name in self._by_server.keys() - self._servers.by_name.keys() - {UNCONFIGURED}:
            del self._by_server[name]
        return dict(self._by_server)

    def add(self, records: Sequence[CallRecord]) -> int:
        """Returns how many of them are errors."""
        groups: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for record in records:
            groups[record.server][record.outcome].append(record.seconds)
        errors = 0
        for server, by_outcome in groups.items():
            tally = self._by_server[server if server in self._servers.by_name else UNCONFIGURED]
            for outcome, durations in by_outcome.items():
                tally.add(outcome, durations)
                if outcome in ERRORS:
                    errors += len(durations)
        return errors
