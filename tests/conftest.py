import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests.support.project import Project

# A shell's background job ignores SIGINT, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def new_home():
    """A user's home folder. Not tmp_path, whose long names do not fit in a socket's address."""
    folder = Path(tempfile.mkdtemp(prefix="gw", dir="/tmp")).resolve()
    yield folder
    shutil.rmtree(folder)


home = pytest.fixture(new_home, name="home")
module_home = pytest.fixture(new_home, name="module_home", scope="module")


@pytest.fixture
def project(home):
    with Project(home) as made:
        yield made


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
