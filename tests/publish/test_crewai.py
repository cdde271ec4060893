"""CrewAI's tools, Crews and Flows, published from CrewAI's environment."""

import json
import subprocess

import pytest

from tests.frameworks.model import Model
from tests.publish.publishing import OBJECTS, command, failure_of, published, start_call
from tests.support.environments import python_of
from tests.support.wire import text

pytestmark = pytest.mark.timeout(400)  # The first may build the environment.
ADVICE = (
    "needs WEATHER_API_KEY in its environment. Add to the server's table in config.toml: env = { WEATHER_API_KEY = "
)


@pytest.fixture(scope="module")
def model():
    with Model() as served:
        yield served


@pytest.fixture(scope="module")
def setting(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crewai")
    for name in ("public", "private"):
        (folder / name).mkdir()
        (folder / name / f"{name}.txt").write_text(f"a {name} text")
    return {"env": {**model.env, "HOME": str(folder)}, "cwd": folder}


@pytest.fixture(scope="module")
def server(setting):
    python = [python_of("crewai", with_client=True)]
    with published(f"{OBJECTS}/with_crewai.py:tools", python=python, patience=150, **setting) as wire:
        yield wire


def test_a_decorated_function(server):
    tool = server.tools["multiply_numbers"]
    assert (tool["description"], tool["inputSchema"]["required"]) == ("Multiply two numbers.", ["a"])
    assert text(server.call("multiply_numbers", a=4)) == "8"
    assert "valid integer" in failure_of(server.call("multiply_numbers", a="many"))
    assert server.call("later", text="hi")["structuredContent"] == {"text": "hi"}


def test_a_built_in_tool(server):
    assert text(server.call("read_a_files_content", file_path="public/public.txt")) == "a public text"


def test_a_tool_fixed_to_one_folder_stays_there(server):
    assert "public.txt" in text(server.call("list_files_in_directory"))
    assert "`directory` is not known" in failure_of(server.call("list_files_in_directory", directory="private"))


def test_a_missing_variable_is_named(server):
    said = text(server.call("weather", city="Oslo"))
    assert said.startswith("Error 401")
    assert ADVICE in said
    assert "WEATHER_UNITS" not in said
    raised = server.call("search_the_internet_with_serper", search_query="tea")
    assert "needs SERPER_API_KEY in its environment" in failure_of(raised)


def test_a_value_given_in_code_is_not_missed(server):
    assert text(server.call("keyed", city="Oslo")) == "Sunny in Oslo"


def test_a_missing_variable_is_named_when_the_constructor_fails(setting):
    argv = command(f"{OBJECTS}/with_crewai.py:Eager", python=[python_of("crewai", with_client=True)])
    done = subprocess.run(argv, input="", capture_output=True, text=True, **setting)

    assert done.returncode == 1
    assert ADVICE in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", ["write", "Editors"])
def test_a_crew_takes_its_placeholders_and_starts_afresh(server, model, name):
    assert server.tools[name]["inputSchema"]["required"] == ["topic", "audience"]
    assert "`audience` is missing" in failure_of(server.call(name, topic="tea"))

    for topic in ("kettles", "teapots"):
        model.script()
        assert text(server.call(name, topic=topic, audience="cooks")).startswith("The tools said:")
    asked = json.dumps(model.conversation)
    assert "Write about teapots" in asked
    assert "Writer for cooks" in asked
    assert "kettles" not in asked


def test_a_crew_is_described_by_its_docstring_or_its_tasks(server):
    assert server.tools["Editors"]["description"] == "Edit a text."
    assert "Write about {topic}" in server.tools["write"]["description"]


@pytest.mark.parametrize("name", ["Triage", "triage_instance"])
def test_a_flow_takes_its_state_and_no_run_sees_another(server, name):
    schema = server.tools[name]["inputSchema"]
    assert list(schema["properties"]) == ["amount", "seen", "key"]
    assert "secret" not in json.dumps(schema)
    assert "Did you mean `amount`?" in failure_of(server.call(name, amont=5))

    calls = [server.send("tools/call", {"name": name, "arguments": {"amount": amount}}) for amount in (5, 500, 6)]
    assert [text(server.reply(each)["result"]) for each in calls] == ["refunded [5]", "escalated [500]", "refunded [6]"]


def test_a_flow_that_returns_nothing_gives_its_state(server):
    assert server.call("Loose", who="you")["structuredContent"]["greeting"] == "Hello, you"


def test_the_steps_of_a_run_are_progress(server, model):
    model.script()
    server.reply(start_call(server, "Triage", "flow", amount=5))
    server.reply(start_call(server, "write", "crew", topic="tea", audience="cooks"))

    heard = [(each["params"]["progressToken"], each["params"]["message"]) for each in server.unread]
    assert ("flow", "Finished note") in heard
    assert ("crew", "A model answered") in heard
