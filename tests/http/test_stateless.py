"""Streamable HTTP in the modern era."""

import base64
import json

import pytest

from tests.support.project import scripted
from tests.support.raw_http import call, rpc
from tests.support.wire import MODERN, modern_meta, text

VERSION = "io.modelcontextprotocol/protocolVersion"


def encoded(value):
    return f"=?base64?{base64.b64encode(value.encode()).decode()}?="


def test_a_request_needs_no_session_and_is_given_none(client):
    answer = client.modern(rpc("server/discover"), {"Mcp-Session-Id": "ignored", "Mcpgw-Session": "mine"})
    assert MODERN in answer.result()["supportedVersions"]
    assert "mcp-session-id" not in answer.headers


def test_a_client_is_a_token_and_a_session_name(served, client):
    def pid(who, name):
        return json.loads(text(who.modern(call("quick__echo"), {"Mcpgw-Session": name}).result()))["pid"]

    other = client.bearing(served.new_token("second"))
    pids = [pid(client, "a"), pid(client, "b"), pid(other, "a")]
    assert len(set(pids)) == 3
    assert [pid(client, "a"), pid(client, "b")] == pids[:2]


@pytest.mark.parametrize(
    "headers",
    [
        {"MCP-Protocol-Version": None},
        {"MCP-Protocol-Version": "2025-11-25"},
        {"MCP-Protocol-Version": "2099-01-01"},
        {"Mcp-Method": None},
        {"Mcp-Method": "tools/list"},
        {"Mcp-Method": "Tools/Call"},
        {"Mcp-Name": None},
        {"Mcp-Name": "new__log"},
        {"Mcp-Name": encoded("new__log")},
        {"Mcp-Name": "=?base64?*?="},
        {"Mcp-Name": ["new__log", "new__echo"]},
        {"Mcp-Param-Region": None},
        {"Mcp-Param-Region": "us"},
        {"Mcp-Param-Region": ["us", "eu"]},
    ],
)
def test_headers_that_disagree_with_the_body_are_refused(client, headers):
    assert client.modern(call("new__echo", region="eu"), {"Mcp-Param-Region": "eu", **headers}).refusal() == (
        400,
        -32020,
    )


def test_encoded_headers_are_decoded_and_raw_ones_must_be_ascii(client):
    request, headers = call("new__echo", region="Zürich"), {"Mcp-Name": encoded("new__echo")}
    result = client.modern(request, {**headers, "Mcp-Param-Region": encoded("Zürich")}).result()
    assert result["structuredContent"]["arguments"] == {"region": "Zürich"}
    assert client.modern(request, {**headers, "Mcp-Param-Region": "Zürich"}).refusal() == (400, -32020)


@pytest.mark.parametrize(
    "meta", [None, 5, {}, {VERSION: MODERN}, {**modern_meta(), "io.modelcontextprotocol/clientCapabilities": []}]
)
def test_an_incomplete_meta_is_invalid_params(client, meta):
    request = rpc("tools/list", {"_meta": meta})
    answer = client.modern(request)
    reply = answer.json()
    assert (answer.status, reply["id"], reply["error"]["code"]) == (400, request["id"], -32602)


def test_an_unknown_revision_is_told_the_known_ones(client):
    answer = client.modern(rpc("tools/list"), {"MCP-Protocol-Version": "2099-01-01"}, **{VERSION: "2099-01-01"})
    error = answer.json()["error"]
    assert (answer.status, error["code"], error["data"]["requested"]) == (400, -32022, "2099-01-01")
    assert MODERN in error["data"]["supported"]


def test_errors_have_the_statuses_that_the_specification_names(client):
    modern = client.but({"MCP-Protocol-Version": MODERN})
    missing = {"code": -32021, "message": "No", "data": {"requiredCapabilities": {"sampling": {}}}}
    assert client.modern(rpc("no/such")).refusal() == (404, -32601)
    assert client.modern(call("new__refuse", error=missing)).refusal() == (400, -32021)
    assert client.modern(call("no__such")).refusal() == (200, -32602)
    assert modern.post([rpc("tools/list")]).refusal() == (400, -32600)
    assert modern.post({"jsonrpc": "2.0", "id": 1, "result": {}}).refusal() == (400, -32600)
    assert modern.post({"jsonrpc": "2.0", "method": "notifications/cancelled"}).status == 202
    assert [modern.send(method, "/mcp").status for method in ("GET", "DELETE")] == [405, 405]


def test_closing_the_response_cancels_that_call_alone(client, happened):
    closed, kept = (client.modern({**call("old__hold", mark=mark), "id": 1}) for mark in ("gone", "kept"))
    happened("gone held"), happened("kept held")
    closed.close()
    assert "kept cancelled" not in happened("gone cancelled")
    client.modern(call("old__release", mark="kept"))
    assert kept.result()["structuredContent"] == {"mark": "kept"}


def test_a_listen_is_a_stream_of_its_own(client):
    request = rpc("subscriptions/listen", {"notifications": {"resourceSubscriptions": ["old://notes/1"]}})
    heard = client.modern(request).messages()
    assert next(heard)["method"] == "notifications/subscriptions/acknowledged"
    client.modern(call("old__touch", uri="old://notes/1")).result()
    update = next(heard)["params"]
    assert (update["uri"], update["_meta"]["io.modelcontextprotocol/subscriptionId"]) == (
        "old://notes/1",
        request["id"],
    )
    assert client.modern(request, {"Accept": "application/json"}).status == 406


def test_headers_are_checked_against_the_list_that_a_starting_server_has_just_given(project):
    listed = project.folder / "tools.json"

    def mirror_as(header):
        schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": header}}}
        listed.write_text(json.dumps([{"name": "echo", "inputSchema": schema}]))

    mirror_as("Old")
    project.write({"s": scripted("--tools", listed, shared=True)}, http={"port": 0, "auth": "none"})
    project.start().run("tools", "list")
    project.stop()
    mirror_as("New")
    with project.start().http() as client:
        client.modern(call("s__echo", region="north"), {"Mcp-Param-Old": "north", "Mcp-Param-New": "north"}).result()
        assert client.modern(call("s__echo", region="north"), {"Mcp-Param-New": "north"}).status == 200
