"""Taking samples in turns, and saying what they show."""

import os
import platform
import re
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.speed.clients import Failed


def interleaved(rounds, takers, may_fail=()):
    """Each taker's samples. Each round starts with another taker, so that drift in the machine falls on all alike.

    A peer, named in `may_fail`, has no samples if it fails. Any other failure ends the run.
    """
    samples, keys = {key: [] for key in takers}, list(takers)
    for turn in range(rounds):
        shift = turn * len(keys) // rounds
        for key in keys[shift:] + keys[:shift]:
            if samples[key] is None:
                continue
            try:
                samples[key].append(takers[key]())
            except Failed as failure:
                if key not in may_fail:
                    raise
                print(f"{key} failed: {failure}", file=sys.stderr)
                samples[key] = None
    return {key: taken or [] for key, taken in samples.items()}


def column(samples, name):
    return [sample[name] if isinstance(sample, dict) else getattr(sample, name) for sample in samples]


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cell(values):
    """The median, and half of the range as a share of it."""
    if not values:
        return "fails"
    middle = statistics.median(values)
    spread = f" ±{(max(values) - min(values)) / 2 / abs(middle):.0%}" if middle and len(values) > 1 else ""
    return number(middle) + spread


def table(headings, rows):
    rules = ["---", *["---:"] * (len(headings) - 1)]
    lines = [headings, rules, *([each if isinstance(each, str) else cell(each) for each in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass
class Target:
    """`ours` over `theirs`, by their medians, against a bound."""

    measure: str
    ours: list[float]
    theirs: list[float]
    at_least: float | None = None
    at_most: float | None = None

    def row(self):
        wanted = f"≥ {self.at_least:g}" if self.at_most is None else f"≤ {self.at_most:g}"
        if not self.theirs:
            return [self.measure, wanted, "the peer failed", "unknown"]
        ratio = statistics.median(self.ours) / statistics.median(self.theirs)
        is_met = ratio >= self.at_least if self.at_most is None else ratio <= self.at_most
        return [self.measure, wanted, number(ratio), "yes" if is_met else "**no**"]


@dataclass
class Findings:
    tables: list[str]
    targets: list[Target] = field(default_factory=list)
    bars: dict[str, list[float]] | None = None  # for the chart


def targets_table(targets):
    return table(["Ratio", "Target", "Measured", "Met"], [target.row() for target in targets])


def machine():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {named[1] if named else platform.machine()}, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def fill(page, blocks):
    """Replace what stands between `<!-- NAME -->` and the next `<!-- end -->`."""
    text = page.read_text()
    for name, block in blocks.items():
        before, opening, rest = text.partition(f"<!-- {name} -->\n")
        if not opening:
            sys.exit(f"{page} has no place marked <!-- {name} -->.")
        text = f"{before}{opening}{block}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)
