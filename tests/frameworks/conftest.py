import contextlib
import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.frameworks.awkward import DEFINITIONS
from tests.frameworks.model import Model
from tests.publish.publishing import BARE_ENV, command
from tests.support import upstreams
from tests.support.environments import python_of
from tests.support.project import Project, scripted

HERE = Path(__file__).parent
# Each way to run an agent is a function of that name in the driver of its environment.
ENVIRONMENT_OF = {
    "langchain": "langchain",
    "langgraph": "langchain",
    "llamaindex": "llamaindex",
    "openai_agents": "openai-agents",
    "pydantic_ai": "pydantic-ai",
    "openai_chat": "model-apis",
    "openai_responses": "model-apis",
    "anthropic": "model-apis",
    "litellm": "model-apis",
}


class AgentFailed(Exception):
    pass


@pytest.fixture(scope="session")
def model():
    with Model() as served:
        yield served


@pytest.fixture(scope="session")
def catalog():
    with tempfile.TemporaryDirectory(prefix="gw", dir="/tmp") as home, Project(Path(home).resolve()) as project:
        (project.folder / "awkward.json").write_text(json.dumps(DEFINITIONS))
        fragile = upstreams.table_of(command(f"{HERE}/fragile.py:crash"), env=BARE_ENV)
        servers = {
            "plain": scripted("echo", "other"),
            "awkward": scripted("--tools", "awkward.json"),
            "sdk": upstreams.stdio("modern", shared=True),
            "shop": upstreams.table_of([sys.executable, str(HERE / "shop.py")], shared=True),
            # One each, since a server that has crashed is held back for a while.
            **{f"fragile-{name}": fragile for name in ENVIRONMENT_OF},
        }
        yield project.write(servers, profiles={"narrow": {"mcps": ["plain#other"]}}).start()


@pytest.fixture(scope="session")
def drive(catalog, model):
    """Call a function of an environment's driver. Each driver starts once, as the imports take seconds."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def driver(environment):
            script = HERE / f"drivers/on_{environment.replace('-', '_')}.py"
            process = subprocess.Popen(
                [python_of(environment, with_client=True), script],
                env=catalog.env | model.env,
                cwd=catalog.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def call(environment, function, *refs, **options):
            process = driver(environment)
            print(json.dumps([function, refs, options]), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            if "error" in answer:
                raise AgentFailed(answer["error"])
            return answer["value"]

        yield call


@pytest.fixture(params=ENVIRONMENT_OF)
def agent(request, drive):
    """Run an agent with the tools that the arguments name, and give its last words."""
    run = functools.partial(drive, ENVIRONMENT_OF[request.param], request.param)
    run.name = request.param
    return run
