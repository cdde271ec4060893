"""A stopped server with a fresh list is judged in fewer steps. Each change must still reach the next request."""

import json
import os

import pytest

from tests.support.editable import Editable
from tests.support.project import eventually, scripted

OLD, NEW = {"old": {}}, {"new": {}}
ECHO = json.dumps([{"name": "echo", "inputSchema": {"type": "object"}}])


def seen(wire):
    """The tools' names, on which a list, a resolve and a search must agree."""
    listed = wire.names()
    assert [tool["name"] for tool in wire.result("mcpgw/resolve")["tools"]] == listed
    found = wire.result("mcpgw/search", {"query": "old new echo", "limit": 50})["tools"]
    assert sorted(tool["name"] for tool in found) == sorted(listed)
    return listed


def stored(project, servers, *attachments, **tables):
    """A session for each attachment, which has asked twice, in a daemon that has started no server."""
    project.write(servers, **{"gateway": {"embedding_model": ""}} | tables)
    for _ in range(2):
        project.stop()
        wires = [project.attached(**attachment) for attachment in attachments or [{}]]
        for wire in wires:
            seen(wire)
    return wires


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("is_new_session", [False, True])
def test_an_edit_is_seen_for_each_server_that_runs_the_script(project, shared, is_new_session):
    edited, other = Editable(project.folder, "a", tools=OLD), Editable(project.folder, "c", tools=OLD)
    tables = {"a": edited.table(shared=shared), "b": edited.table(shared=shared), "c": other.table(shared=shared)}
    (wire,) = stored(project, tables)
    edited.edit(tools=NEW)
    assert seen(project.attached() if is_new_session else wire) == ["a__new", "b__new", "c__old"]
    assert other.starts == 1


def test_a_refresh_is_seen(project):
    server = Editable(project.folder, tools=OLD)
    (wire,) = stored(project, {"a": server.table()})
    server.plan(tools=NEW)
    assert seen(wire) == ["a__old"]
    project.run("tools", "refresh")
    eventually(lambda: not project.status("a")["instances"])
    assert seen(wire) == seen(project.attached()) == ["a__new"]


def test_a_list_that_grows_old_is_fetched_again(project):
    server = Editable(project.folder, tools=OLD)
    (wire,) = stored(project, {"a": server.table()})
    server.plan(tools=NEW)
    project.write({"a": server.table()}, gateway={"catalog_ttl": 1}).run("reload")
    eventually(lambda: wire.names() == ["a__new"])


def test_a_reload_is_seen_in_a_profile_and_outside_it(project):
    servers = {"a": scripted("old", "new"), "b": scripted("old")}
    whole, narrow = stored(project, servers, {}, {"profile": "p"}, profiles={"p": {"mcps": ["a"]}})
    assert (seen(whole), seen(narrow)) == (["a__old", "a__new", "b__old"], ["a__old", "a__new"])
    servers["a"]["deny"] = ["old"]
    project.write(servers, profiles={"p": {"mcps": ["b"]}}, gateway={"embedding_model": ""}).run("reload")
    assert (seen(whole), seen(narrow)) == (["a__new", "b__old"], ["b__old"])


def test_each_folder_keeps_its_own_list(project):
    for name in ("old", "new"):
        (project.folder / name).mkdir()
        (project.folder / name / "tools.json").write_text(
            json.dumps([{"name": name, "inputSchema": {"type": "object"}}])
        )
    attachments = [{"cwd": str(project.folder / name)} for name in ("old", "new")]
    wires = stored(project, {"a": scripted("--tools", "tools.json", cwd="client")}, *attachments)
    wires += [project.attached(**attachment) for attachment in attachments]
    assert [seen(wire) for wire in wires] == [["a__old"], ["a__new"]] * 2


def test_a_server_that_hangs_holds_up_no_list_that_is_stored(project):
    hanging = Editable(project.folder, "b", hang=True)
    servers = {"a": scripted("old")}
    (wire,) = stored(project, servers)
    project.write(servers | {"b": hanging.table(connect_timeout=15)}).run("reload")
    result = wire.result("tools/list")
    assert [tool["name"] for tool in result["tools"]] == ["a__old"]
    # Had it been waited for, it would have timed out.
    assert "not been listed yet" in result["_meta"]["mcpgw/problems"][0]["message"]


def test_a_list_that_changes_while_another_is_awaited_is_served_as_it_is_then(project):
    server = Editable(project.folder, tools=OLD)
    (wire,) = stored(project, {"a": server.table()})
    os.mkfifo(gate := project.folder / "gate")
    project.write({"a": server.table(), "b": scripted("--tools", gate)}).run("reload")
    request_id = wire.send("mcpgw/resolve", {"mcps": ["a", "b"]})
    with gate.open("w") as held:  # opens once `b` is being listed
        server.plan(tools=NEW)
        project.run("tools", "refresh", "a")
        held.write(ECHO)
    assert [tool["ref"] for tool in wire.result_of(request_id)["tools"]] == ["a#new", "b#echo"]


def test_a_server_that_is_replaced_while_another_is_awaited_is_waited_for_too(project):
    (wire,) = stored(project, {"a": scripted("old")})
    os.mkfifo(gate := project.folder / "gate")
    slow = {"b": scripted("--tools", gate)}
    project.write({"a": scripted("old"), **slow}).run("reload")
    request_id = wire.send("mcpgw/resolve", {"mcps": ["a", "b"]})
    with gate.open("w") as held:
        project.write({"a": scripted("new"), **slow}).run("reload")
        held.write(ECHO)
    assert [tool["ref"] for tool in wire.result_of(request_id)["tools"]] == ["a#new", "b#echo"]
