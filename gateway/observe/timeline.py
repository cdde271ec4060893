"""Calls, errors and latency over the last while, for the dashboard's charts."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gateway.relay.record import CallRecord

_POINTS = 60
_SAMPLES_A_BATCH = 32
_GRADES_A_DOUBLING = 16  # so a percentile is within about 2%
_SHORTEST = 1e-6


@dataclass(slots=True)
class _Step:
    calls: int = 0
    errors: int = 0
    grades: Counter[int] = field(default_factory=Counter)  # of the durations, on a logarithmic scale

    def percentile_ms(self, cut: int) -> float | None:
        grades, wanted = sorted(self.grades), self.grades.total() * cut / 100
        for grade, seen in zip(grades, itertools.accumulate(map(self.grades.__getitem__, grades)), strict=True):
            if seen >= wanted:
                return round(1000 * math.exp2(grade / _GRADES_A_DOUBLING), 3)
        return None


class Timeline:
    def __init__(self, step: int) -> None:
        self._seconds = step
        self._steps: dict[int, _Step] = {}

    def add(self, records: Sequence[CallRecord], errors: int) -> None:
        now = int(time.time()) // self._seconds
        if now not in self._steps:
            self._steps = {at: step for at, step in self._steps.items() if now - _POINTS < at < now} | {now: _Step()}
        step = self._steps[now]
        step.calls += len(records)
        step.errors += errors
        stride = -(-len(records) // _SAMPLES_A_BATCH)
        for record in records[::stride]:
            step.grades[round(_GRADES_A_DOUBLING * math.log2(max(record.seconds, _SHORTEST)))] += stride

    def report(self) -> dict[str, Any]:
        now = int(time.time()) // self._seconds
        steps = {at: self._steps.get(at) or _Step() for at in range(now - _POINTS + 1, now + 1)}
        points = [
            {"time": at * self._seconds, "calls": step.calls, "errors": step.errors}
            | {f"p{cut}": step.percentile_ms(cut) for cut in (50, 95)}
            for at, step in steps.items()
        ]
        return {"step": self._seconds, "points": points}
