"""Headers, origin, a named transport, and connect_timeout."""

import socket
import sys

import pytest

from tests.support.project import eventually
from tests.support.upstreams import ERAS, Remote
from tests.support.wire import error_code, text

TOKEN = "only-for-this-test"
ORIGIN = "https://app.example"


@pytest.fixture(scope="module", params=ERAS)
def guarded(request):
    with Remote(request.param, "--token", TOKEN) as remote:
        remote.era = request.param
        yield remote


@pytest.mark.parametrize("over", ["streamable-http", "sse"])
def test_every_request_has_the_headers_and_the_origin(project, guarded, over):
    headers = {"Authorization": "Bearer ${env:KEY}", "X-Team": "blue"}
    project.env["KEY"] = TOKEN
    project.write({"remote": guarded.table(over, headers=headers, origin=ORIGIN)})
    earlier = len(guarded.requests())

    assert not project.wire().call("remote#echo").get("isError")
    project.stop()

    requests = guarded.requests()[earlier:]
    expected = {"authorization": f"Bearer {TOKEN}", "x-team": "blue", "origin": ORIGIN}
    assert all(request["headers"].items() >= expected.items() for request in requests), requests
    legacy_methods = {"GET", "DELETE"} if guarded.era == "legacy" else set()
    assert {request["method"] for request in requests} >= {"POST"} | ({"GET"} if over == "sse" else legacy_methods)


def test_a_refused_token_is_reported_and_not_taken_for_another_transport(project, guarded):
    project.write({"remote": guarded.table(headers={"Authorization": "Bearer stale"})})
    earlier = len(guarded.requests())

    result = project.wire().call("remote#echo")

    assert error_code(result) == "unavailable"
    assert "401" in text(result) and "headers" in text(result)
    assert {(request["method"], request["path"]) for request in guarded.requests()[earlier:]} == {("POST", "/mcp")}


def test_a_named_transport_is_the_only_one_tried(project, guarded):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    right, wrong = (guarded.table("sse", headers=headers, transport=each) for each in ("sse", "streamable-http"))
    wire = project.write({"right": right, "wrong": wrong}).wire()
    earlier = len(guarded.requests())

    seen = wire.call("right#echo")["structuredContent"]

    assert "origin" not in seen["headers"]
    assert {request["method"] for request in guarded.requests()[earlier:] if request["path"] == "/sse"} == {"GET"}
    assert error_code(result := wire.call("wrong#echo")) == "unavailable"
    assert "405" in text(result)


def test_what_was_detected_is_not_detected_again_after_a_restart(project, guarded):
    project.write({"remote": guarded.table("sse", headers={"Authorization": f"Bearer {TOKEN}"})})
    project.wire().call("remote#echo")
    project.stop()
    earlier = len(guarded.requests())

    assert not project.wire().call("remote#echo").get("isError")

    assert {request["method"] for request in guarded.requests()[earlier:] if request["path"] == "/sse"} == {"GET"}


def test_connect_timeout_is_global_and_per_server(project):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}/mcp"
        tables = {
            "stdio": {"command": sys.executable, "args": ["-IS", "-c", "import sys; sys.stdin.read()"]},
            "sse": {"url": url, "transport": "sse"},
            "http": {"url": url},
        }
        servers = tables | {f"{name}-own": table | {"connect_timeout": 0.25} for name, table in tables.items()}
        wire = project.write(servers, gateway={"connect_timeout": 0.5}).wire()

        sent = {name: wire.send("tools/call", {"name": f"{name}#echo"}) for name in servers}

        for name, request_id in sent.items():
            result = wire.reply(request_id)["result"]
            assert error_code(result) == "unavailable"
            assert f"within {0.25 if name.endswith('own') else 0.5} s" in text(result)
            assert "connect_timeout" in text(result)
    eventually(lambda: not any(server["instances"] for server in project.status()["servers"]))
