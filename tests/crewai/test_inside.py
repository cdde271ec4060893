from pathlib import Path

import pytest


@pytest.mark.timeout(600)  # The first may build the environment.
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("inside").glob("test_*.py")), ids=lambda path: path.stem
)
def test_with_real_crewai(run_inside, path):
    done = run_inside(path)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
