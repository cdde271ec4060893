import asyncio
import copy
import json
import threading
from datetime import timedelta

import crewai
import pytest
from crewai import Crew, Task, project
from crews import ECHO, REMOTE, agent_with, crew_of, echoes, ends, names, pid_of, scripted
from mcp import StdioServerParameters

import mcpgw
from mcpgw.crewai import Agent, CrewBase, MCPServerAdapter, tools

AGENTS = """\
worker:
  role: Worker
  goal: Work
  backstory: You work.
  llm: openai/gpt-4o
  mcps:
    - notes
    - github#*_issue  # a comment
    - "!github#bulk_*"
    - {inline}
"""


def test_plain_tools_serve_a_stock_agent_and_task(model):
    model.script(ECHO, [], [("github_create_issue", {})])
    agent = agent_with(kind=crewai.Agent, tools=tools("notes"))
    crew_of(agent).kickoff()
    crew_of(agent, tools=tools(["github#create_issue"])).kickoff()

    assert [each["tool"] for each in echoes(model)] == ["echo", "create_issue"]


def test_plain_tools_can_come_from_a_tool_set_and_be_copied_and_closed():
    resolved = mcpgw.resolve("github")
    with tools(resolved.filter("*_issue")) as made:
        pid = pid_of(made["create_issue"])
        assert pid == json.loads(resolved["delete_repo"]().text)["pid"]
        assert len({pid, *map(pid_of, copy.deepcopy(made))}) == 2
    assert ends(pid)


def test_a_usage_limit_holds():
    (echo,) = tools("notes")
    echo.max_usage_count = 1
    echo.run()
    assert echo.run().reason == asyncio.run(echo.arun()).reason == "usage_limit"


def test_the_adapter_names_tools_as_the_stock_one_does_and_stops_its_server(model, tmp_path):
    with MCPServerAdapter(StdioServerParameters(**scripted("get-sum", "echo"), cwd=tmp_path)) as found:
        assert names(found) == ["get_sum", "echo"]
        assert found["get-sum"] is found["get_sum"] is found["GET_SUM"] is found[0]
        assert names(found.filter_where(lambda tool: tool.name == "echo")) == ["echo"]
        model.script([("get_sum", {})])
        crew_of(agent_with(kind=crewai.Agent, tools=found)).kickoff()

    (seen,) = echoes(model)
    assert (seen["tool"], seen["cwd"]) == ("get-sum", str(tmp_path.resolve()))
    assert ends(seen["pid"])


def test_the_adapter_can_be_stopped_and_started():
    adapter = MCPServerAdapter("notes")
    pid = pid_of(adapter.tools["echo"])
    adapter.start()
    assert pid_of(adapter.tools["notes#echo"]) == pid != pid_of(MCPServerAdapter("notes").tools[0])

    adapter.stop()
    adapter.stop()
    assert ends(pid)
    with pytest.raises(ValueError, match="start"):
        _ = adapter.tools
    adapter.start()
    assert pid_of(adapter.tools["echo"]) != pid


def test_the_adapter_takes_a_list_of_every_kind_and_keeps_equal_names_apart():
    servers = [
        {"url": f"{REMOTE}/sse", "headers": {"X-Way": "detected"}},
        {"url": f"{REMOTE}/sse", "transport": "sse", "headers": {"X-Way": "sse"}, "timeout": 5},
        {
            "url": f"{REMOTE}/mcp",
            "transport": "streamable-http",
            "headers": {"X-Way": "http"},
            "sse_read_timeout": timedelta(minutes=5),
        },
        "github",
    ]
    with MCPServerAdapter(servers, "echo", "create_issue") as found:
        assert [tool.run().result.structured["headers"]["x-way"] for tool in found[:3]] == ["detected", "sse", "http"]
        assert len(set(names(found))) == len(found) == 4
        with pytest.raises(KeyError, match="More than one"):
            found["echo"]


def test_a_misspelt_tool_name_fails_with_a_suggestion():
    with pytest.raises(mcpgw.UnknownTool, match="Did you mean `create_issue`"):
        MCPServerAdapter("github", "create_isue")


def test_connect_timeout_bounds_the_wait_for_a_server():
    with pytest.raises(mcpgw.ResolveError, match=r"0\.5 s"):
        MCPServerAdapter({"command": "sleep", "args": ["60"]}, connect_timeout=0.5)


def test_a_crew_base_class_keeps_its_three_names():
    def office(**attributes):
        return CrewBase(type("Office", (), {"__module__": __name__, **attributes}))()

    assert office().get_mcp_tools() == []
    listed = office(mcp_server_params=[StdioServerParameters(**scripted("one", "two")), "notes"])
    assert names(listed.get_mcp_tools()) == ["one", "two", "echo"]
    assert names(listed.get_mcp_tools("echo", "one")) == ["echo", "one"]
    with pytest.raises(mcpgw.ResolveError, match=r"0\.5 s"):
        office(mcp_server_params={"command": "sleep", "args": ["60"]}, mcp_connect_timeout=0.5).get_mcp_tools()


@pytest.mark.parametrize("decorator", [CrewBase, project.CrewBase])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_mcps_come_from_agents_yaml_and_their_servers_stop_after_the_kickoff(model, tmp_path, decorator, saved):
    inline = {**scripted("kept", "get-env"), "tool_filter": {"blocked_tool_names": ["get-env"]}}
    (tmp_path / "agents.yaml").write_bytes(saved(AGENTS.format(inline=json.dumps(inline))).encode())

    @decorator
    class Office:
        agents_config = str(tmp_path / "agents.yaml")

        @project.agent
        def worker(self):
            return Agent(config=self.agents_config["worker"])

        @project.crew
        def crew(self):
            return crew_of(self.worker())

    model.script(ECHO)
    office = Office()
    office.crew().kickoff()

    assert [tool.tool_name for tool in office.worker().tools] == ["echo", "create_issue", "kept"]
    assert ends(echoes(model)[0]["pid"])


def test_one_kickoffs_end_does_not_stop_the_servers_under_another(model):
    server = mcpgw.resolve("sdk")

    @CrewBase
    class Office:
        mcp_server_params = "sdk"

        @project.crew
        def crew(self):
            agent = agent_with(tools=self.get_mcp_tools("hold"))
            return Crew(agents=[agent], tasks=[Task(description="Job", expected_output="Words", agent=agent)])

    crew = Office().crew()
    model.script([("hold", {"mark": "sibling"})])
    slower = threading.Thread(target=crew.copy().kickoff)
    slower.start()
    server["journal"](after="sibling held")
    crew.copy().kickoff()
    server["release"](mark="sibling")
    slower.join()

    assert model.replies == ['{"mark": "sibling"}']
