"""One test for each fault that CrewAI 1.15 has without a gateway. The slow tool is in test_slow_tool.py."""

import asyncio
import json

import pytest
from crewai import Crew, Task, project
from crewai.mcp import MCPServerStdio
from crewai.mcp.filters import create_static_tool_filter
from crews import ECHO, REMOTE, PromptedModel, agent_with, crew_of, echoes, names, scripted
from jsonschema import validate

import mcpgw
from mcpgw.crewai import CrewBase

IMAGE = {"type": "image", "data": "aW1hZ2U=", "mimeType": "image/png"}


@pytest.fixture(params=["function calling", "prompt"])
def send(request, model):
    """The arguments that reach the server when a model gives these."""

    def send(tool, arguments):
        if request.param == "prompt":
            llm = PromptedModel(model="scripted", turns=[(f"awkward_{tool}", arguments)])
            crew_of(agent_with([f"awkward#{tool}"], llm=llm)).kickoff()
            said = "".join(message["content"] for message in llm.conversations[-1])
            return json.JSONDecoder().raw_decode(said, said.index('{"tool"'))[0]["arguments"]
        model.script([(f"awkward_{tool}", arguments)])
        crew_of(agent_with([f"awkward#{tool}"])).kickoff()
        return echoes(model)[0]["arguments"]

    return send


def test_calls_share_one_process_and_its_state(model):
    model.script(ECHO, ECHO, [], ECHO)
    crew_of(agent_with(["notes"]), tasks=2).kickoff()

    assert [each["calls"] for each in echoes(model)] == [1, 2, 3]


def test_kickoff_for_each_keeps_the_tools_and_each_run_has_its_own_server(model):
    model.script(ECHO, [], ECHO, [])
    crew_of(agent_with(["notes"])).kickoff_for_each([{"n": 1}, {"n": 2}])

    assert [each["calls"] for each in echoes(model)] == [1, 1]


def test_a_copied_crew_keeps_the_tools_and_has_its_own_server(model):
    model.script(ECHO, [], ECHO, [], ECHO)
    crew = crew_of(agent_with(["notes"]))
    crew.kickoff()
    copied = crew.copy()
    copied.kickoff()
    crew.kickoff()

    assert [each["calls"] for each in echoes(model)] == [1, 1, 2]
    assert copied.agents[0].mcps == ["notes"]


def test_a_coworker_keeps_its_tools_under_delegation(model):
    model.script([("delegate_work_to_coworker", {"task": "Echo", "context": "", "coworker": "Worker"})], ECHO)
    boss = agent_with(role="Boss", allow_delegation=True)
    task = Task(description="Have it done", expected_output="Words", agent=boss)
    Crew(agents=[boss, agent_with(["notes"])], tasks=[task]).kickoff()

    assert len(echoes(model)) == 1
    assert "notes_echo" not in model.tools


@pytest.mark.parametrize("blocked", ["get-env", "get_env"])
def test_a_blocked_tool_is_blocked_in_either_spelling(model, blocked):
    only = create_static_tool_filter(blocked_tool_names=[blocked])
    crew_of(agent_with([MCPServerStdio(**scripted("get-env", "get-sum"), tool_filter=only)])).kickoff()

    assert [name[-7:] for name in model.tools] == ["get_sum"]


def test_a_ref_grants_its_tool_alone_and_a_typo_fails_at_once(model):
    crew_of(agent_with(["github#create_issue"])).kickoff()

    assert list(model.tools) == ["github_create_issue"]
    with pytest.raises(mcpgw.ResolveError, match="Did you mean `github#create_issue`"):
        agent_with(["github#create_isue"])
    with pytest.raises(mcpgw.ResolveError, match="Did you mean `github`"):
        agent_with(["githbu"])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("memory", {"observations": [], "sources": ["a.txt"]}),
        ("read", {"path": "a.txt"}),
        ("read", {"path": "a.txt", "not_in_the_schema": 1}),
        ("names", dict.fromkeys(["_id", "self", "class", "model_config", "title", "a-b"], "x")),
        ("lookahead", {"name": "someone"}),
        ("either", {"url": "here"}),
        ("free", {"filter": {"a": None}, "value": '{"a": 1}'}),
    ],
)
def test_arguments_arrive_as_the_model_gave_them(send, tool, arguments):
    assert send(tool, arguments) == arguments


@pytest.mark.parametrize(
    ("tool", "written", "meant"),
    [
        ("read", {"path": "a", "head": None, "options": {"encoding": None}}, {"path": "a", "options": {}}),
        ("either", {"id": 7, "url": None}, {"id": 7}),
        ("free", {"filter": '{"a": null}', "value": None}, {"filter": {"a": None}}),
        ("free", {"filter": "{}", "value": {"as_json": "[1]"}}, {"filter": {}, "value": [1]}),
        ("assign", {"owner": None, "due": None}, {"owner": None, "due": None}),
        ("assign", {"owner": "me", "due": "(leave out)"}, {"owner": "me"}),
        (
            "tree",
            {"name": "a", "children": [{"name": "b", "children": '[{"name": "c"}]'}]},
            {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]},
        ),
    ],
)
def test_a_model_held_to_strict_mode_can_say_all_that_the_server_takes(model, tool, written, meant):
    model.script([(f"awkward_{tool}", written)])
    crew_of(agent_with([f"awkward#{tool}"])).kickoff()

    offered = model.tools[f"awkward_{tool}"]
    assert offered["strict"]
    validate(written, offered["parameters"])
    assert echoes(model)[0]["arguments"] == meant


def test_every_block_reaches_the_agent_and_so_does_structured_content_alone(model):
    blocks = [
        {"type": "text", "text": "first"},
        IMAGE,
        {"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}},
        {"type": "text", "text": "last"},
    ]
    results = [{"content": blocks}, {"content": [], "structuredContent": {"n": None}}]
    model.script([("sdk_reply", {"result": result}) for result in results])
    crew_of(agent_with(["sdk#reply"])).kickoff()

    first, image, *rest = model.replies[0].splitlines()
    assert [first, *rest] == ["first", "[resource file:///a]", "inside", "last"]
    assert image.endswith("image/png, 5 bytes]")
    assert model.replies[1] == '{"n": null}'
    assert model.conversation[-1]["content"][1]["image_url"] == {"url": "data:image/png;base64,aW1hZ2U="}


def test_repeated_kickoffs_of_an_agent_offer_the_same_tools(model):
    agent = agent_with(["notes"])
    for count in (1, 2, 3):
        model.script(ECHO)
        agent.kickoff("Echo")
        assert list(model.tools) == names(agent.tools) == ["notes_echo"]
        assert echoes(model)[0]["calls"] == count


def test_a_crew_base_class_can_be_kicked_off_again(model):
    @CrewBase
    class Office:
        mcp_server_params = scripted()

        @project.crew
        def crew(self):
            return crew_of(agent_with(tools=self.get_mcp_tools()))

    model.script([("echo", {})], [], [("echo", {})])
    office = Office()
    office.crew().kickoff()
    office.crew().kickoff()

    assert [each["calls"] for each in echoes(model)] == [1, 1]


def test_a_url_ref_works_with_a_hyphen_in_the_name_and_inside_a_running_loop(model):
    mcpgw.resolve(f"{REMOTE}/mcp", session="hyphen")["add"](kind="tools", name="get-sum")

    async def run():
        agent = agent_with([f"{REMOTE}/mcp#get-sum"], session="hyphen")
        model.script([(agent.tools[0].name, {"a": 1})])
        await crew_of(agent).akickoff()

    asyncio.run(run())
    assert json.loads(model.replies[0])["arguments"] == {"a": 1}
