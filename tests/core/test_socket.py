import json
import socket
import stat

import pytest

from tests.support.project import Project, scripted
from tests.support.wire import error_code, modern_meta, text


@pytest.fixture(scope="module")
def served(module_home):
    with Project(module_home) as project:
        yield project.write({"a": scripted()}, gateway={"max_message_mb": 0.1}).start()


def test_only_the_owner_can_reach_the_socket_and_the_state(served):
    served.wire().call("a__echo")
    home = served.location.folder.parents[1]
    assert [
        path for path in (home, served.location.socket, served.location.database) if path.stat().st_mode & 0o077
    ] == []
    assert stat.S_ISSOCK(served.location.socket.stat().st_mode)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"not json", -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"\xff"}}', -32700),
        (b"42", -32600),
        (b"[]", -32600),
        (b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]', -32600),
        (b'{"id":1,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":"nope"}', -32601),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":[]}', -32602),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":1}}', -32602),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":1}}', -32602),
        (b'{"jsonrpc":"2.0","id":1,"method":"server/discover"}', -32602),
    ],
)
def test_a_malformed_message_gets_its_error_and_the_connection_goes_on(served, line, code):
    wire = served.wire()
    wire.connection.sendall(line + b"\r\n\n")
    assert wire.until(lambda message: True)["error"]["code"] == code
    assert wire.names() == ["a__echo"]


def test_an_unknown_revision_is_told_the_supported_ones(served):
    meta = modern_meta() | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    error = served.wire().request("tools/list", {"_meta": meta})["error"]
    assert (error["code"], error["data"]) == (-32022, {"supported": ["2026-07-28"], "requested": "2099-01-01"})
    assert served.wire().initialize("2099-01-01").server["protocolVersion"] == "2025-11-25"


def test_a_request_past_the_limit_fails_alone(served):
    wire = served.wire()
    assert error_code(wire.call("a__echo", big="x" * 200_000)) == "too_large"
    assert json.loads(text(wire.call("a__echo")))["calls"] == 1


def test_a_batch_of_the_revision_that_has_them(served):
    wire = served.wire().initialize("2025-03-26")
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "a__echo"}}
    parts = [call | {"id": "x"}, {"jsonrpc": "2.0", "method": "notifications/whatever"}, 7, call | {"id": "y"}]
    wire.connection.sendall(json.dumps(parts).encode() + b"\n")
    replies = wire.until(lambda message: isinstance(message, list))
    assert {reply["id"]: "result" in reply for reply in replies} == {"x": True, "y": True, None: False}


def test_a_client_that_shuts_its_writing_side_still_gets_its_reply(served):
    wire = served.wire()
    request_id = wire.send("tools/call", {"name": "a#echo"})
    wire.connection.shutdown(socket.SHUT_WR)
    assert "result" in wire.reply(request_id)
    assert wire.lines.read() == b""


def test_a_moved_socket_is_never_taken_from_another_daemon_or_a_file(served, project):
    project.write()
    taken = project.run("serve", env=project.env | {"MCPGW_SOCKET": str(served.location.socket)}, code=2)
    assert "another daemon" in taken.stderr
    project.run("serve", env=project.env | {"MCPGW_SOCKET": str(project.config)}, code=2)
    assert project.config.is_file()
    assert served.wire().names() == ["a__echo"]
