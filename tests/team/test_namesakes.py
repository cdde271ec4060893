"""A token that is made with the name of a revoked one is another caller."""

from pathlib import Path

import pytest

from tests.support.project import eventually, scripted
from tests.support.raw_http import call
from tests.support.replicas import Replicas, seen
from tests.team.test_shared_data import code_of

RULES = [
    {"mcps": ["notes#erase"], "action": "ask", "approvers": ["owner"]},
    {"mcps": ["notes#limited"], "rate": "1/hour"},
]


@pytest.fixture(scope="module")
def team(postgres):
    servers = {"notes": scripted("erase", "limited", shared=True), "files": scripted(cwd="client")}
    with Replicas(postgres.new_database(), 2) as replicas:
        yield replicas.write(servers, rules=RULES, gateway={"approval_wait": 0}).start()


def session_of(team, name, *options):
    return team.http(0, team[0].new_token(name, *options)).session()


def folder_of(session):
    return Path(seen(session.post(call("files__echo")))["cwd"])


def test_it_gets_an_empty_folder_unless_it_is_given_the_old_one(team):
    old = folder_of(session_of(team, "writer"))
    (old / "draft").touch()
    said = team[0].run("token", "revoke", "writer").stderr
    assert list(folder_of(session_of(team, "writer")).iterdir()) == []
    assert str(old) in said and "--cwd" in said

    assert "--cwd" not in team[0].run("token", "revoke", "writer").stderr
    assert (folder_of(session_of(team, "writer", "--cwd", old)) / "draft").exists()


def test_it_gets_no_approval_of_the_old_one_although_no_daemon_saw_that_revoked(project):
    project.write({"notes": scripted("erase")}, http={"port": 0}, rules=RULES[:1], gateway={"approval_wait": 0})

    def erase(token):
        with project.http(token) as client:
            return code_of(client.session().post(call("notes__erase")))

    project.start()
    assert erase(project.new_token("agent")) == "needs_approval"
    project.run("approve", project.json("approvals")[0]["id"])
    project.stop()
    project.run("token", "revoke", "agent")
    project.start()
    assert erase(project.new_token("agent")) == "needs_approval"


def test_the_old_ones_requests_wait_no_longer(team):
    for name in ("gone", "kept"):
        assert code_of(session_of(team, name).post(call("notes__erase"))) == "needs_approval"
    team[0].run("token", "revoke", "gone")
    eventually(lambda: [each["principal"] for each in team[1].json("approvals")] == ["token:kept"])


def test_a_rate_goes_on_counting_for_the_name(team):
    assert code_of(session_of(team, "busy").post(call("notes__limited"))) is None
    team[0].run("token", "revoke", "busy")
    assert code_of(session_of(team, "busy").post(call("notes__limited"))) == "rate_limited"


def test_its_named_client_is_placed_anew(team):
    def served_by(index):
        named = team.http(index, team[index].new_token("crew")).but({"Mcpgw-Session": "work"})
        return seen(named.modern(call("files__echo")))

    assert Path(served_by(0)["cwd"]).is_relative_to(team[0].home.resolve())
    team[0].run("token", "revoke", "crew")
    second = served_by(1)
    assert second["calls"] == 1
    assert Path(second["cwd"]).is_relative_to(team[1].home.resolve())
