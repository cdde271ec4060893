import contextlib
import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from datetime import datetime

from tests.support.project import MCPGW, eventually, scripted
from tests.support.raw_http import call
from tests.support.upstreams import stdio

TRACE = "0af7651916cd43dd8448eb211c80319c"


def refs(project, *options):
    return [call["ref"] for call in project.json("calls", *options)]


def database(project):
    return contextlib.closing(sqlite3.connect(project.location.database, isolation_level=None))


def stored_bytes(project):
    with database(project) as connection:
        return connection.execute("SELECT total(length(calls)) FROM call_batches").fetchone()[0]


def state_files(project):
    return b"".join(path.read_bytes() for path in project.location.folder.rglob("*") if path.is_file())


def test_every_way_that_a_call_ends_is_logged_and_outlives_a_restart(project):
    wire = project.write({"s": stdio("modern", call_timeout=2)}).wire().initialize()
    began = time.time()
    meta = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
    wire.result("tools/call", {"name": "s__big", "arguments": {"size": 5000}, "_meta": meta})
    wire.call("s#reply", result={"content": [], "isError": True})
    wire.request("tools/call", {"name": "s#refuse", "arguments": {"error": {"code": -1, "message": "private"}}})
    wire.call("s#hold", mark="late")
    held = wire.send("tools/call", {"name": "s#hold", "arguments": {"mark": "gone"}})
    wire.write(method="notifications/cancelled", params={"requestId": held})
    wire.result("ping")
    project.stop()

    calls = project.json("calls")
    assert [call["outcome"] for call in calls] == ["ok", "tool_error", "rpc_error", "timeout", "cancelled"]
    first, timeout = calls[0], calls[3]
    assert (first["ref"], first["method"], first["trace_id"]) == ("s#big", "tools/call", TRACE)
    assert first["client"].startswith("test #")
    assert first["request_bytes"] == len('{"size": 5000}') and 5000 < first["result_bytes"] < 5500
    assert began - 0.01 <= datetime.fromisoformat(first["time"]).timestamp() <= time.time()
    assert timeout["duration_ms"] >= 2000 and "call_timeout" in timeout["reason"]
    assert "\ttimeout: " in project.run("calls").stdout
    assert b"private" not in state_files(project)


def test_a_call_that_ends_while_the_daemon_drains_is_stored_before_the_drain_is_over(project):
    wire = project.write({"s": stdio("modern")}).wire().initialize()
    endless, dropped = (wire.begin("s#hold", mark=mark) for mark in ("endless", "dropped"))
    wire.call("s#journal", after="dropped held")
    eventually(lambda: stored_bytes(project))
    before = stored_bytes(project)
    os.kill(project.pid, signal.SIGTERM)
    eventually(lambda: not project.location.socket.exists())
    wire.write(method="notifications/cancelled", params={"requestId": dropped})
    eventually(lambda: stored_bytes(project) > before)
    wire.write(method="notifications/cancelled", params={"requestId": endless})
    project.stop()
    assert [call["outcome"] for call in project.json("calls")] == ["ok", "cancelled", "cancelled"]


def test_filters(project):
    project.write({"a": scripted("get", "put"), "b": scripted("get")}, profiles={"p": {"mcps": ["b"]}})
    first, second = project.wire(), project.wire()
    second.result("mcpgw/attach", {"profile": "p", "session": "Nightly"})
    first.call("a#get"), first.call("a#put")
    time.sleep(0.01)  # times are given in milliseconds
    second.call("b#get")
    middle = project.json("calls")[-1]["time"]
    assert refs(project, "a") == ["a#get", "a#put"]
    assert refs(project, "*#get") == refs(project, "!a#p*") == ["a#get", "b#get"]
    assert refs(project, "--client", "nightly") == refs(project, "--profile", "p") == ["b#get"]
    assert refs(project, "--since", middle) == refs(project, "-n", 1) == ["b#get"]
    assert refs(project, "--since", "1h", "--outcome", "OK", "a#put") == ["a#put"]
    assert refs(project, "--outcome", "error") == refs(project, "--until", "1h") == []
    for wrong in (["--since", "soon"], ["--outcome", "fine"], ["a b"]):
        project.run("calls", *wrong, code=2)
    assert first.request("mcpgw/calls", {"limit": "all"})["error"]["code"] == -32602
    assert "error" in second.request("mcpgw/calls")


def test_following_misses_no_call_and_repeats_none(project):
    wire = project.write({"s": scripted()}).wire()
    wire.call("s#echo")
    command = [MCPGW, "calls", "--follow", "--json"]
    with subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE) as follower:
        try:
            follower.stdout.readline()
            for size in range(1500):
                wire.call("s#echo", text="x" * size)
            sizes = [json.loads(follower.stdout.readline())["request_bytes"] for _ in range(1500)]
        finally:
            follower.terminate()
    assert sizes == list(range(sizes[0], sizes[0] + 1500))


def test_payloads_are_kept_only_where_asked_and_never_with_a_secret(project):
    project.env["KEY"] = "canary-0123456789"
    project.write({"open": scripted(log_payloads=True, env={"KEY": "${env:KEY}"}), "shut": scripted()})
    wire = project.wire()
    wire.call("shut#echo", text="unrecorded")
    assert "canary-0123456789" in json.dumps(wire.call("open#echo", env="KEY"))
    wire.call("open#echo", text="é" * 100_000)
    shut, small, large = project.json("calls")
    assert "arguments" not in shut and "result" not in shut
    assert small["arguments"] == {"env": "KEY"}
    assert json.loads(small["result"]["content"][0]["text"])["env"] == "***"
    assert large["arguments"].endswith("…") and len(large["arguments"]) < 17_000
    project.stop()
    assert b"unrecorded" not in state_files(project) and b"canary-0123456789" not in state_files(project)


def test_a_resources_uri_is_logged_without_its_query(project):
    wire = project.write({"s": stdio("modern")}).wire().initialize()
    template = wire.result("resources/templates/list")["resourceTemplates"][0]["uriTemplate"]
    uri = re.sub(r"\{.*?\}", "x", template)
    wire.request("resources/read", {"uri": f"{uri}?key=hunter2"})
    (call,) = project.json("calls")
    assert call["method"] == "resources/read" and call["ref"].endswith("x")


def test_a_clients_name_cannot_steer_the_terminal(project):
    wire = project.write({"s": scripted()}).wire()
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "\x1b[2J\nx", "version": "1"}}
    wire.result("initialize", hello)
    wire.call("s#echo")
    (line,) = project.run("calls").stdout.splitlines()
    assert "\t\\x1b[2J x #" in line


def test_the_log_is_pruned_by_size_and_by_age_and_can_be_off(project):
    servers = {"s": scripted(log_payloads=True)}
    wire = project.write(servers, gateway={"call_log_mb": 0.1}).wire()
    for number in range(60):
        wire.call("s#echo", number=number, text="x" * 2000)
        wire.result("mcpgw/calls", {"limit": 0})  # ends the batch
    project.stop()
    assert 50_000 < stored_bytes(project) <= 0.1 * 2**20
    numbers = [call["arguments"]["number"] for call in project.json("calls")]
    assert numbers == list(range(numbers[0], 60))

    project.stop()
    assert refs(project.write(servers, gateway={"call_log_days": 1e-9})) == []
    eventually(lambda: stored_bytes(project) == 0)

    project.write(servers, gateway={"call_log_mb": 0}).run("reload")
    project.wire().call("s#echo")
    assert "off" in project.run("calls").stderr
    assert project.status("s")["calls"] == 1


def test_a_locked_database_fails_no_call_and_its_losses_are_counted(project):
    wire = project.write({"s": scripted()}).wire()
    wire.call("s#echo")
    eventually(lambda: stored_bytes(project))
    with database(project) as connection:
        connection.execute("BEGIN IMMEDIATE")
        assert not any(wire.call("s#echo").get("isError") for _ in range(7))
        eventually(lambda: project.status()["dropped_calls"] == 7)
    wire.call("s#echo")
    assert len(refs(project)) == 2
    assert "7 calls could not be stored" in project.run("calls").stderr


def test_a_request_that_is_too_large_is_logged_on_every_listener(project):
    project.write({"a": scripted()}, gateway={"max_message_mb": 0.1}, http={"port": 0})
    large = "x" * 200_000
    project.wire().call("a#echo", text=large)
    with project.http(project.new_token("agent")) as http:
        assert http.session().post(call("a__echo", text=large)).status == 413
        assert http.sse().post(call("a__echo", text=large)).status == 413
    calls = project.wire().result("mcpgw/calls")["calls"]
    assert [(each["ref"], each["outcome"]) for each in calls] == [("a#echo", "too_large")] * 3
    assert project.status("a")["errors"] == 3
