"""The server's side of the protocol, and its streams."""

import socket

import pytest
from mcp import Client, StdioServerParameters

from tests.publish.publishing import BARE_ENV, OBJECTS, command, published, start_call
from tests.support.wire import MODERN, modern_meta, text


@pytest.fixture
def server():
    with published("plain:tools") as wire:
        yield wire


@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", MODERN)])
async def test_the_sdks_client_lists_calls_and_hears_progress(mode, revision):
    program, *arguments = command("plain:tools")
    parameters = StdioServerParameters(command=program, args=arguments, env=BARE_ENV, cwd=OBJECTS)
    heard = []

    async def on_progress(progress, _total, message):
        heard.append((progress, message))

    async with Client(parameters, mode=mode) as client:
        assert client.protocol_version == revision
        assert "add" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("steps", {"count": 2}, progress_callback=on_progress)).content[0].text == "done"
        assert (await client.call_tool("give", {"kind": "bytes"})).content[0].resource.blob == "AAE="
        assert (await client.call_tool("add", {})).is_error
    assert heard == [(1, "step 0"), (2, "step 1")]


def test_revisions_are_negotiated(server):
    assert server.initialize("2024-11-05").server["protocolVersion"] == "2024-11-05"
    assert server.initialize("1999-01-01").server["protocolVersion"] == "2025-11-25"
    future = modern_meta() | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    assert server.request("tools/list", {"_meta": future})["error"]["data"]["supported"] == [MODERN]


def test_what_a_tool_prints_goes_to_stderr_and_it_cannot_read_requests(tmp_path):
    with open(tmp_path / "log", "wb") as log, published("plain:tools", stderr=log) as server:
        noisy, after = server.send("tools/call", {"name": "noisy"}), server.send("ping")
        assert text(server.reply(noisy)["result"]) == "read ''"
        assert server.reply(after)["result"] == {}
        assert server.unread == []

    logged = (tmp_path / "log").read_text(errors="replace")
    for printed in ("a banner at import", '"jsonrpc"', "half a line", "from the descriptor", "from a child"):
        assert printed in logged


def test_blocking_calls_run_side_by_side(server):
    calls = [server.send("tools/call", {"name": "meet"}) for _ in range(2)]
    assert [text(server.reply(each)["result"]) for each in calls] == ["met", "met"]


def test_a_cancelled_coroutine_stops_and_gets_no_reply(server):
    waiting = start_call(server, "wait", "token")
    server.heard("notifications/progress")
    server.write(method="notifications/cancelled", params={"requestId": waiting})

    assert text(server.call("after_cancel")) == "it was cancelled"
    assert server.unread == []


def test_progress_is_sent_only_when_asked_for(server):
    assert text(server.call("steps", count=2)) == "done"
    assert server.unread == []


def test_the_end_of_input_ends_the_process_though_a_tool_blocks(server):
    start_call(server, "block", 1)
    server.heard("notifications/progress")
    server.connection.shutdown(socket.SHUT_WR)
    assert server.process.wait(30) == 0


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{", -32700),
        (b"\xff", -32700),
        (b"[]", -32600),
        (b'{"id": {}, "method": "ping"}', -32600),
        (b'{"id": "a", "method": "resources/list"}', -32601),
        (b'{"id": "a", "method": "tools/call", "params": {"name": "gone"}}', -32602),
        (b'{"id": "a", "method": "tools/call", "params": {"name": "add", "arguments": [1]}}', -32602),
        (b'{"id": "a", "method": "tools/call", "params": 1}', -32602),
    ],
)
def test_a_bad_message_is_refused_and_the_server_goes_on(server, line, code):
    server.connection.sendall(line + b"\r\n")
    assert server.until(lambda message: "error" in message)["error"]["code"] == code
    assert text(server.call("add", a=1)) == "2"
