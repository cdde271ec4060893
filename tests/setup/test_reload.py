"""Hot reload: validate, build, swap, retire."""

import json
import os
import signal

import pytest

from tests.setup.programs import put_program
from tests.support.project import alive, eventually, scripted
from tests.support.upstreams import stdio
from tests.support.wire import error_code, text

LIST_CHANGED = "notifications/tools/list_changed"


def seen(wire, tool, **arguments):
    return json.loads(text(wire.call(tool, **arguments)))


def host(project, **view):
    wire = project.wire()
    if view:
        wire.result("mcpgw/attach", view)
    wire.initialize().names()
    return wire


@pytest.mark.parametrize("how", ["in place", "by rename", "through a link"])
def test_a_saved_file_is_taken_up_and_what_did_not_change_keeps_running(project, how):
    if how == "through a link":
        project.config.symlink_to(project.home / "dotfiles.toml")
    servers = {"same": scripted(), "other": scripted(), "gone": scripted()}
    wire = host(project.write(servers))
    before = {name: seen(wire, f"{name}#echo")["pid"] for name in servers}

    if how == "by rename":
        project.config.rename(project.folder / "config.toml~")
    project.write({"same": scripted(), "other": scripted("echo", "more"), "new": scripted()})
    wire.heard(LIST_CHANGED)

    eventually(lambda: wire.names() == ["same__echo", "other__echo", "other__more", "new__echo"])
    assert seen(wire, "same#echo")["pid"] == before["same"]
    assert seen(wire, "other#echo")["pid"] != before["other"]
    assert wire.request("tools/call", {"name": "gone__echo"})["error"]["code"] == -32602
    eventually(lambda: not alive(before["other"]) and not alive(before["gone"]))


def test_sighup_reloads(project):
    wire = host(project.write({"a": scripted()}))
    pid = seen(wire, "a#echo")["pid"]
    os.kill(project.pid, signal.SIGHUP)
    eventually(lambda: "Reloaded: no server changed" in (project.location.logs / "mcpgw.log").read_text())
    assert seen(wire, "a#echo")["pid"] == pid


def test_reload_names_what_changed(project):
    wire = host(project.write({"same": scripted(), "other": scripted(), "gone": scripted()}))
    project.write({"same": scripted(), "other": scripted("more"), "new": scripted()})
    assert wire.result("mcpgw/reload") == {"added": ["new"], "removed": ["gone"], "changed": ["other"]}


def test_filters_and_timeouts_change_without_a_restart(project):
    wire = host(project.write({"a": scripted("echo", "wipe")}))
    pid = seen(wire, "a#echo")["pid"]
    project.write({"a": scripted("echo", "wipe", deny=["wipe"], call_timeout=99)}).run("reload")
    wire.heard(LIST_CHANGED)
    assert wire.names() == ["a__echo"]
    assert wire.request("tools/call", {"name": "a__wipe"})["error"]["code"] == -32602
    assert seen(wire, "a#echo")["pid"] == pid


@pytest.mark.parametrize("after", [{}, {"slow": scripted()}], ids=["removed", "changed"])
def test_a_call_in_flight_finishes_on_the_retired_process(project, after):
    gate = project.home / "gate"
    os.mkfifo(gate)
    # The server's output passes a filter that holds the reply to `wait` until the gate opens.
    hold = f'while read -r l; do case $l in *wait-here*) cat {gate};; esac; printf "%s\\n" "$l"; done'
    server = scripted()
    table = {"command": "sh", "args": ["-c", f'"$@" | {hold}', "sh", server["command"], *server["args"]]}
    wire = host(project.write({"slow": table}))
    pid = seen(wire, "slow#echo")["pid"]
    call = wire.send("tools/call", {"name": "slow__echo", "arguments": {"mark": "wait-here"}})

    with open(gate, "w"):  # opens once the server has the call
        project.write(after).run("reload")
        assert alive(pid)
    assert json.loads(text(wire.reply(call)["result"]))["pid"] == pid
    eventually(lambda: not alive(pid))


def test_a_servers_state_outlives_reloads(project):
    wire = host(project.write({"a": stdio("modern")}))
    held = wire.send("tools/call", {"name": "a__hold", "arguments": {"mark": "m"}})
    wire.call("a#journal", after="m held")
    for number in range(3):
        project.write({"a": stdio("modern"), f"b{number}": scripted()}).run("reload")
    wire.call("a#release", mark="m")
    assert text(wire.reply(held)["result"]) == json.dumps({"mark": "m"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[servers.a\n", "not valid TOML"), ("[servers.a]\ncomand = 'x'\n", "servers.a.comand"), (None, "no such file")],
)
def test_a_broken_file_leaves_the_old_config_running(project, content, cause):
    wire = host(project.write({"a": scripted()}))
    pid = seen(wire, "a#echo")["pid"]
    project.config.write_text(content) if content else project.config.unlink()

    assert cause in eventually(lambda: project.status()["config_error"])
    refused = project.run("reload", code=2).stderr
    assert cause in refused and str(project.config) in refused
    assert seen(wire, "a#echo")["pid"] == pid

    project.write({"a": scripted(), "b": scripted()})
    wire.heard(LIST_CHANGED)
    assert project.status()["config_error"] is None
    assert seen(wire, "a#echo")["pid"] == pid


def test_views_follow_and_only_those_concerned_are_told(project):
    servers = {"a": scripted(), "b": scripted()}
    project.write(servers, profiles={"p": {"mcps": ["a"]}})
    by_profile, by_ref = host(project, profile="p"), host(project, mcps=["a"])
    project.write(servers | {"c": scripted()}, profiles={"p": {"mcps": ["b"]}}).run("reload")

    by_profile.heard(LIST_CHANGED)
    assert by_profile.names() == ["b__echo"]
    assert by_ref.names() == ["a__echo"]
    assert by_ref.unread == []

    project.write(servers).run("reload")
    assert by_profile.names() == []


def test_reload_hands_over_path_and_variables(project):
    server = scripted()
    put_program(project.home / "later/notes-server", server["command"], *server["args"])
    project.write({"a": {"command": "notes-server"}, "b": scripted(env={"TEAM": "${env:TEAM}"})})
    wire = project.wire()
    assert error_code(wire.call("a#echo")) == "unavailable"
    assert "mcpgw reload" in project.status("b")["reason"]

    project.env |= {"PATH": f"{project.home / 'later'}:{project.env['PATH']}", "TEAM": "blue"}
    project.run("reload")
    assert seen(wire, "a#echo")["tool"] == "echo"
    assert seen(wire, "b#echo", env="TEAM")["env"] == "blue"


def test_a_changed_env_file_restarts_only_the_server_that_reads_it(project):
    (project.folder / ".env").write_text("TEAM=blue\n")
    wire = host(project.write({"a": scripted(), "b": scripted(env={"TEAM": "${env:TEAM}"})}))
    pid = seen(wire, "a#echo")["pid"]
    assert seen(wire, "b#echo", env="TEAM")["env"] == "blue"
    (project.folder / ".env").write_text("TEAM=green\n")
    eventually(lambda: seen(wire, "b#echo", env="TEAM")["env"] == "green")
    assert seen(wire, "a#echo")["pid"] == pid
