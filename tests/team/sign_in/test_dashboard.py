"""What each route of the dashboard gives to a user, to an admin and to nobody."""

import contextlib
import json

import httpx2

from gateway.listeners.dashboard.api import Api
from tests.support.postgres import query
from tests.support.project import eventually
from tests.support.raw_http import call
from tests.support.wire import text

READS = [
    "status",
    "log",
    "catalog",
    "search",
    "tool",
    "calls",
    "timeline",
    "changes",
    "approvals",
    "users",
    "connections",
]
ACTIONS = ["call", "servers", "lock", "decision", "revocation", "disconnection"]
OWN = {"status", "calls", "approvals", "connections", "decision", "disconnection"}


def statuses(user):
    answers = {name: user.api(name) for name in READS} | {name: user.api(name, {}) for name in ACTIONS}
    return {name: answer.status_code for name, answer in answers.items()}


def waiting(user):
    return {each["id"]: each["may_decide"] for each in user.api("approvals").json()["approvals"]}


def held(session, tool, **arguments):
    error = session.post(call(tool, **arguments)).result()["_meta"]["mcpgw/error"]
    assert error["code"] == "needs_approval"
    return error["approval"]


def decide(user, approval):
    return user.api("decision", {"id": approval, "approved": True}).status_code


def test_each_route_is_refused_unless_it_is_granted(person):
    assert {name for name in vars(Api) if not name.startswith("_")} - {"calls_of"} <= {*READS, *ACTIONS}
    user = person("eng")
    user.http.headers["authorization"] = f"Bearer {user.token()}"
    assert set(statuses(user).values()) == {401}
    del user.http.headers["authorization"]
    assert {name for name, status in statuses(user.open_dashboard()).items() if status != 403} == OWN
    assert {name for name, status in statuses(person("admins").open_dashboard()).items() if status == 403} == {"lock"}
    assert user.api("status").json().keys() == {"version", "servers", "user", "approvals", "approvals_version"}
    assert user.api("status").json()["servers"] == []
    assert user.send("POST", "/ui/api/disconnection", json={}).status_code == 401  # it names no origin

    cookies = {"mcpgw": user.http.cookies["mcpgw"]}
    user.api("sign-out", {}).raise_for_status()
    user.http.cookies = cookies
    eventually(lambda: {user.api("status").status_code for _ in range(2)} == {401})


def test_a_user_sees_only_their_own_calls(team, person):
    user, other, admin = (person(group, on=0).open_dashboard() for group in ("eng", "eng", "admins"))
    for each in (user, other):
        team.http(0, each.token()).session().post(call("code__read")).result()

    def callers(viewer, **asked):
        return {each["client"].partition("@")[0] for each in viewer.api("calls", **asked).json()["calls"]}

    assert callers(user) == {user.form["name"]}
    assert callers(user, client=other.form["name"]) == set()
    assert callers(admin) >= {user.form["name"], other.form["name"]}


def test_who_decides_an_approval(team, person):
    user, other, dba, admin = (person(group, on=0).open_dashboard() for group in ("eng", "eng", "dba", "admins"))
    session = team.http(0, user.token()).session()
    own, guarded = held(session, "code__deploy"), held(session, "code__drop")
    assert waiting(user) == {own: True, guarded: False}
    assert waiting(other) == {} and other.api("status").json()["approvals"] == 0
    assert waiting(dba)[guarded] and own not in waiting(dba)
    assert waiting(admin)[own] and not waiting(admin)[guarded]
    assert {decide(*each) for each in [(other, own), (dba, own), (user, guarded), (admin, guarded)]} == {400}
    assert decide(user, own) == decide(dba, guarded) == 200
    assert held(team.http(0, other.token()).session(), "code__deploy") != own
    for tool in ("code__deploy", "code__drop"):
        assert not session.post(call(tool)).result().get("isError")


def test_an_approver_must_be_named_by_every_rule_that_holds_the_call(team, person):
    user, dba, finance = (person(group, on=0).open_dashboard() for group in ("eng", "dba", "finance"))
    session = team.http(0, user.token()).session()
    late, paid = held(session, "code__drop", late=True), held(session, "code__drop", paid=True)
    assert [decide(each, late) for each in (user, dba)] == [400, 200]
    assert [decide(each, paid) for each in (user, dba, finance)] == [400] * 3
    assert "whoever runs the gateway" in text(session.post(call("code__drop", paid=True)).result())
    team[0].run("approve", paid)
    assert not session.post(call("code__drop", paid=True)).result().get("isError")


def test_a_user_ends_only_their_own_connections(person):
    user, other = person("eng").open_dashboard(), person("eng").open_dashboard()
    user.token()
    mine, others_id = user.api("connections").json(), other.api("connections").json()["id"]
    assert [grant["client"] for grant in mine["grants"]] == ["A browser", "A host"]
    host = mine["grants"][1]["id"]
    assert other.api("disconnection", {"user": mine["id"], "grant": host}).status_code == 400
    other.api("disconnection", {"user": others_id, "grant": host})
    assert len(user.api("connections").json()["grants"]) == 2
    user.api("disconnection", {"user": mine["id"], "grant": host}).raise_for_status()
    assert len(user.api("connections").json()["grants"]) == 1


def test_an_admin_tries_tools_as_the_user_that_they_are(person):
    admin = person("admins", "writers", on=0).open_dashboard()
    assert admin.api("call", {"name": "wiki#search", "arguments": {}}).json()["result"]
    assert admin.api("call", {"name": "code#read", "arguments": {}}).json()["error"]
    own = {"user": admin.api("status").json()["user"]["id"], "revoked": True}
    assert "yourself" in admin.api("revocation", own).json()["error"]


def test_a_revoked_users_requests_and_decisions_are_deleted(team, person):
    user, other, admin = (person(group, on=0).open_dashboard() for group in ("eng", "eng", "admins"))
    session = team.http(0, user.token()).session()
    decided, undecided = held(session, "code__deploy"), held(session, "code__drop")
    others = held(team.http(0, other.token()).session(), "code__deploy")
    assert decide(user, decided) == 200
    user_id = user.api("connections").json()["id"]

    def stored():
        return {row[0] for row in query(team.database, "SELECT id FROM approvals")} & {decided, undecided, others}

    admin.api("revocation", {"user": user_id, "revoked": True}).raise_for_status()
    eventually(lambda: stored() == {others})
    admin.api("revocation", {"user": user_id, "revoked": False}).raise_for_status()
    assert held(team.http(0, user.token()).session(), "code__deploy") != decided


def test_an_action_whose_body_comes_after_its_admin_is_revoked_is_not_carried_out(team, person):
    leaving, admin = (person("admins", on=0).open_dashboard() for _ in range(2))
    leavings_id, admins_id = (each.api("connections").json()["id"] for each in (leaving, admin))

    def slow_body():
        yield b" "
        # By its answer, the request before it has been let in.
        leaving.api("status").raise_for_status()
        admin.api("revocation", {"user": leavings_id, "revoked": True}).raise_for_status()
        assert leaving.api("status").status_code == 401
        yield json.dumps({"user": admins_id, "revoked": True}).encode()

    with contextlib.suppress(httpx2.TransportError):
        leaving.send("POST", "/ui/api/revocation", content=slow_body(), headers={"origin": team.url})
    assert admin.api("status").status_code == 200
