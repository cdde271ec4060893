from pathlib import Path

import pytest

from tests.properties.fuzzing import SEEDS, TARGETS

CASES = {f"{target}-seed-{number}": seed for target in SEEDS for number, seed in enumerate(SEEDS[target])}
CASES |= {path.name: path.read_bytes() for path in sorted(Path(__file__).parent.glob("found/*"))}


@pytest.mark.parametrize("case", CASES)
def test_the_fuzzers_seeds_and_findings_keep_the_invariants(case):
    TARGETS[case.partition("-")[0]](CASES[case])
