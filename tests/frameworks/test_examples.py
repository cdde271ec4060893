"""The examples, run as their READMEs say, with the scripted model."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest

from tests.support.environments import python_of
from tests.support.project import ROOT

pytestmark = pytest.mark.timeout(400)  # The first may build the environment.


def enter(example, project, model, **server_env):
    shutil.copytree(ROOT / "examples" / example, project.folder, dirs_exist_ok=True)
    if server_env:  # The config ends with the server's variables.
        with project.config.open("a") as config:
            config.writelines(f"{name} = {json.dumps(value)}\n" for name, value in server_env.items())
    del project.env["MCPGW_CONFIG"]
    scripts = Path(python_of("crewai", with_client=True)).parent
    project.env |= {**model.env, "PATH": f"{scripts}:{project.env['PATH']}"}
    project.start()
    return {"env": project.env, "cwd": project.folder, "stdin": subprocess.DEVNULL, "text": True}


def test_an_agent_searches_a_document_through_a_published_tool(project, model):
    setting = enter("rag", project, model, **{k: v for k, v in model.env.items() if not k.startswith("OPENAI")})
    model.script([("handbook_search", {"search_query": "vacation days each year"})])

    done = subprocess.run(
        ["python", "ask.py", "How many vacation days?"], stdout=subprocess.PIPE, check=True, **setting
    )

    assert list(model.tools) == ["handbook_search"]
    assert "28 vacation days" in done.stdout
    assert "two weeks" in project.run("call", "handbook#search", "search_query=travel expenses").stdout


def test_a_flows_event_stream_shows_a_tool_call_and_its_result(project, model):
    setting = enter("ag_ui", project, model)
    model.script([("shop_order_status", {"order_id": 1001})])

    with subprocess.Popen(["uvicorn", "app:app", "--port", "0"], stderr=subprocess.PIPE, **setting) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            request = json.loads((project.folder / "request.json").read_text())
            stream = httpx2.post(f"{url}/support", json=request, timeout=120, trust_env=False).text
        finally:
            server.kill()

    events = [json.loads(line.removeprefix("data: ")) for line in stream.splitlines() if line.startswith("data: ")]
    start, arguments, _, result = calls = [event for event in events if event["type"].startswith("TOOL_CALL")]
    assert len({event["toolCallId"] for event in calls}) == 1
    assert start["toolCallName"] == "shop_order_status"
    assert json.loads(arguments["delta"]) == {"order_id": 1001}
    assert "Order 1001: shipped on Monday" in result["content"]
    assert "Where is order 1001?" in json.dumps(model.conversation)
    last_snapshot = [event for event in events if event["type"] == "MESSAGES_SNAPSHOT"][-1]
    assert last_snapshot["messages"][-1]["content"] == "The tools said: Order 1001: shipped on Monday"
    assert events[-1]["type"] == "RUN_FINISHED"
