import tempfile
from pathlib import Path

import pytest

from tests.faults.rig import Rig
from tests.support.project import Project


@pytest.fixture(scope="package")
def running():
    with tempfile.TemporaryDirectory(prefix="gw", dir="/tmp") as home, Project(Path(home).resolve()) as project:
        yield Rig(project).start()


@pytest.fixture
async def rig(running):
    """One daemon takes all of these faults in turn, and none of them may make it log a traceback."""
    pid, logged = running.pid, len(running.log())
    yield running
    await running.clear()
    running.settings.clear()
    running.reload()
    assert running.project.pid == pid
    assert "Traceback" not in running.log()[logged:]


@pytest.fixture
async def own(project):
    """A rig that is not started yet, for a test that needs a daemon to itself."""
    made = Rig(project)
    yield made
    await made.clear()
    assert "Traceback" not in made.log()
