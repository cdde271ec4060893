import json
import os

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from mcp import Client, StdioServerParameters

import mcpgw
from registry.search.extra import DEFAULT_MODEL
from tests.search.catalog import CATALOG, definition
from tests.support.project import MCPGW, eventually, scripted
from tests.support.wire import text

SEARCH_TOOLS = ["search_tools", "describe_tool", "call_tool"]
PROFILES = {"reader": {"mcps": ["tracker#get_*", "sky"], "search": True}}


def configure(project, catalog=CATALOG, model=""):
    file = project.folder / "tools.json"
    file.write_text(json.dumps(catalog))
    servers = {name: scripted("--tools", file, "--key", name) for name in catalog}
    profiles = PROFILES if catalog is CATALOG else {}
    return project.write(servers, profiles=profiles, gateway={"embedding_model": model})


def refs(project, *words, **options):
    return [tool["ref"] for tool in project.json("tools", "search", *words, **options)]


def test_the_command(project):
    configure(project)
    (best,) = project.json("tools", "search", "get", "issue", "--limit", 1)
    assert best == {
        "ref": "tracker#get_issue",
        "name": "tracker__get_issue",
        "server": "tracker",
        "definition": CATALOG["tracker"][1],
    }
    assert project.run("tools", "search", "wether").stdout == "sky#forecast\tThe weather for the coming days.\n"
    assert refs(project, "-weather", '"(', os.fsdecode(b"\xff")) == ["sky#forecast"]
    assert refs(project, "weather", "mail", "--in", "post") == ["post#send-mail"]
    assert refs(project, "weather", "--in", "skyy", code=1) == []
    assert "No tool matches" in project.run("tools", "search", "zzzz").stderr
    project.run("tools", "search", "x", "--limit", 0, code=2)
    assert not (project.home / ".cache").exists()


def test_a_description_cannot_steer_the_terminal_and_a_refresh_is_searched(project):
    configure(project, {"s": [definition("t", "paint \x1b[2J[bold]red[/bold]")]})
    assert project.run("tools", "search", "paint").stdout == "s#t\tpaint \\x1b[2J[bold]red[/bold]\n"
    configure(project, {"s": [definition("t", "varnish")]}).run("tools", "refresh")
    assert (refs(project, "paint"), refs(project, "varnish")) == ([], ["s#t"])


def test_the_search_tools_stay_inside_a_profile(project):
    wire = configure(project).wire()
    wire.result("mcpgw/attach", {"profile": "reader"})
    assert wire.names() == SEARCH_TOOLS
    found = wire.call("search_tools", query="delete repository weather")["structuredContent"]["tools"]
    summary = {"name": "sky#forecast", "description": "The weather for the coming days."}
    assert found == [{**summary, "parameters": "city, postcode?"}]
    assert wire.result("mcpgw/search", {"query": "delete repository"})["tools"] == []
    assert wire.result("mcpgw/search", {"query": "send mail", "mcps": ["post", "*"]})["tools"] == []
    nothing = text(wire.call("search_tools", query="mail"))
    assert "sky" in nothing and "post" not in nothing
    outside = wire.call("describe_tool", name="tracker#delete_repository")
    assert outside["isError"] and "for good" not in text(outside)
    call = wire.request("tools/call", {"name": "call_tool", "arguments": {"name": "tracker#delete_repository"}})
    assert "error" in call or call["result"]["isError"]


def test_a_models_mistakes_come_back_as_tool_errors(project):
    wire = configure(project).wire()
    wire.result("mcpgw/attach", {"mcps": ["*"], "search": True})
    for tool, arguments in [("search_tools", {}), ("search_tools", {"query": "x", "limit": -1}), ("describe_tool", {})]:
        assert wire.call(tool, **arguments)["isError"]
    assert "Did you mean `sky#forecast`" in text(wire.call("describe_tool", name="forcast"))
    assert wire.request("mcpgw/search", {"query": 5})["error"]["code"] == -32602


def test_the_results_of_a_search_are_capped(project):
    wire = configure(project, {"many": [definition(f"read_{n}", "Read it.") for n in range(1001)]}).wire()
    assert len(wire.result("mcpgw/search", {"query": "read", "limit": 10**12})["tools"]) == 1000


def test_a_server_that_cannot_be_listed_is_named(project):
    wire = project.write({"up": scripted("echo"), "down": {"command": "false"}}).wire()
    wire.result("mcpgw/attach", {"mcps": ["*"], "search": True})
    found = wire.call("search_tools", query="echo")["structuredContent"]
    assert [tool["name"] for tool in found["tools"]] == ["up#echo"]
    assert "down" in found["not_searched"][0]


@pytest.mark.anyio
async def test_a_host_searches_describes_and_calls(project):
    host = StdioServerParameters(command=MCPGW, args=["connect", "--search"], env=configure(project).env)
    async with Client(host) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == SEARCH_TOOLS
        name = (await client.call_tool("search_tools", {"query": "weather"})).structured_content["tools"][0]["name"]
        described = await client.call_tool("describe_tool", {"name": name})
        assert described.structured_content["inputSchema"] == CATALOG["sky"][0]["inputSchema"]
        called = await client.call_tool("call_tool", {"name": name, "arguments": {"city": "Oslo"}})
        assert json.loads(called.content[0].text)["arguments"] == {"city": "Oslo"}


def test_the_python_client(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.home))
    with mcpgw.resolve(["sky"], search=True, config=configure(project).start().config) as tools:
        assert "sky#forecast" in tools["search_tools"](query="weather").text
        assert json.loads(tools["call_tool"](name="sky#forecast", arguments={}).text)["tool"] == "forecast"


def test_the_daemon_loads_the_model_by_name(project):
    project.env.pop("HF_HUB_OFFLINE", None)
    project.env |= {key: value for key, value in os.environ.items() if key.startswith(("HF_", "SSL_"))}
    project.env |= {key: value for key, value in os.environ.items() if key.upper().endswith("_PROXY")}
    project.env["HF_HUB_CACHE"] = HF_HUB_CACHE
    configure(project, model=DEFAULT_MODEL)
    assert eventually(lambda: refs(project, "is rain expected tomorrow"), 150)[0] == "sky#forecast"
    assert project.run("tools", "search", "rain").stderr == ""
