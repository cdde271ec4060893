import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.crewai.inside.definitions import AWKWARD
from tests.frameworks.model import OFFLINE
from tests.support import upstreams
from tests.support.environments import python_of
from tests.support.project import ROOT, Project, scripted

collect_ignore = ["inside"]


@pytest.fixture(scope="session")
def catalog():
    with tempfile.TemporaryDirectory(prefix="gw", dir="/tmp") as home, Project(Path(home).resolve()) as project:
        (project.folder / "awkward.json").write_text(json.dumps(AWKWARD))
        servers = {
            "notes": scripted(),
            "github": scripted("create_issue", "bulk_create_issue", "delete_repo"),
            "awkward": scripted("--tools", "awkward.json"),
            "a": scripted("b_c", "b-c", "bC", "查询", "搜索"),
            "a_b": scripted("c"),
            "3d": scripted("print"),
            "sdk": upstreams.stdio("modern", shared=True),
        }
        yield project.write(servers, profiles={"filer": {"mcps": ["github#create_issue"]}}).start()


@pytest.fixture(scope="session")
def run_inside(catalog):
    """Run a file of tests in CrewAI's environment, which cannot hold the daemon."""
    with upstreams.Remote("legacy") as remote:

        def run(path):
            options = [
                "-q",
                "-c",
                "/dev/null",
                "--rootdir",
                path.parent,
                "--confcutdir",
                path.parent,
                "--timeout",
                "150",
            ]
            command = [python_of("crewai", with_client=True), "-m", "pytest", *options, "-p", "no:cacheprovider", path]
            env = {**catalog.env, **OFFLINE, "REMOTE": remote.url("")}
            env["PYTHONPATH"] += f":{ROOT}"
            return subprocess.run(command, env=env, cwd=catalog.folder, input="", capture_output=True, text=True)

        yield run
