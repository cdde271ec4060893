"""What becomes of connected credentials: whom they serve, how they are stored, and how they end."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import mcpgw
from mcpgw.errors import ConfigError
from registry.config.loader import parse
from tests.sandbox.user import needs_bubblewrap
from tests.secrets.leaks import files_holding
from tests.support.postgres import query
from tests.support.project import alive, eventually, scripted
from tests.support.raw_http import call, rpc
from tests.support.replicas import KEY, Replicas, seen
from tests.support.sign_in import Person
from tests.support.wire import error_code, text
from tests.team.credentials.members import Member, link_of, names, outcome, wait_for

ANN, BOB = "ann-5be0d1c7-canary", "bob-9a27f3e4-canary"


def rows_of(team, user):
    return query(team.database, "SELECT kind FROM user_credentials WHERE user_id = %s", user.id)


def test_nothing_crosses_between_two_users(team, member, service):
    values = {member("eng", "lab"): ANN, member("eng", "lab"): BOB}
    tokens = {}
    for user, value in values.items():
        user.connect("code", token=value).connect("notes")
        tokens[user] = service.issuer.issued[-2]

    def work(user, replica):
        session = user.host(replica).but({"Mcpgw-Session": f"same-{replica}"}).session()
        tools = {tool["name"]: tool for tool in session.post(rpc("tools/list")).result()["tools"]}
        assert tools["mirror__look"]["description"].endswith(f"as {values[user]}.")
        pids = set()
        for server in ("code", "pooled"):
            answers = [seen(session.post(call(f"{server}__echo", env="TOKEN", stderr=values[user]))) for _ in range(3)]
            assert [(each["env"], each["calls"]) for each in answers] == [(values[user], count) for count in (1, 2, 3)]
            pids.add(answers[0]["pid"])
        return session, frozenset(tools), pids

    with ThreadPoolExecutor() as threads:
        done = {(user, at): threads.submit(work, user, at) for user in values for at in (0, 1)}
    assert len({each.result()[1] for each in done.values()}) == 1
    assert len({pid for each in done.values() for pid in each.result()[2]}) == 8
    for (user, _), each in done.items():
        assert outcome(each.result()[0], "notes__read") == "done"
        assert service.ran_with[-1] == tokens[user]

    tables = query(team.database, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    stored = repr([query(team.database, f"SELECT * FROM {table}") for (table,) in tables])
    for secret in (ANN, BOB, *service.issuer.issued):
        assert secret not in stored
        assert [path for project in team.projects for path in files_holding(secret, project.home)] == []


def test_users_with_one_value_still_have_an_instance_each(member):
    users = [member("lab").connect("pooled", token="the-same-value") for _ in range(2)]
    first, again, other = (seen(users[each].host().session().post(call("pooled__echo"))) for each in (0, 0, 1))
    assert first["pid"] == again["pid"] != other["pid"]


@needs_bubblewrap
def test_a_sandboxs_home_is_its_users_own(member):
    ann, bob = member("ops"), member("ops")

    def run(user, tool, path):
        result = user.host().session().post(call(f"boxed__{tool}", path=path)).result()
        assert error_code(result) is None, result
        return text(result)

    run(ann, "write", "~/left-by-ann")
    assert "left-by-ann" in run(ann, "names", "~")
    assert "left-by-ann" not in run(bob, "names", "~")


@needs_bubblewrap
def test_a_revoked_users_sandbox_homes_are_deleted(team, member, tmp_path):
    ann, bob, admin = member("ops"), member("ops"), member("admins").open_dashboard()

    def left_by(user):
        return [file for project in team.projects for file in project.home.rglob(f"home/of-{user.id}")]

    for user, replica in ((ann, 0), (ann, 1), (bob, 0)):
        user.host(replica).session().post(call("boxed__write", path=f"~/of-{user.id}")).result()
    homes = [file.parent for file in left_by(ann)]
    assert len(homes) == 2
    (tmp_path / "kept").touch()
    tmp_path.chmod(0o750)
    (homes[0] / "link").symlink_to(tmp_path)
    homes[0].chmod(0o500)
    admin.api("revocation", {"user": ann.id, "revoked": True}).raise_for_status()
    eventually(lambda: not any(home.exists() for home in homes))
    assert left_by(bob)
    assert (tmp_path / "kept").exists() and tmp_path.stat().st_mode & 0o777 == 0o750


@needs_bubblewrap
def test_a_replica_that_was_stopped_at_a_revocation_deletes_the_homes_when_it_starts(team, member):
    ann, admin = member("ops"), Person(team.url, "keeper", "admins").open_dashboard()
    ann.host(1).session().post(call("boxed__write", path=f"~/of-{ann.id}")).result()
    (left,) = team[1].home.rglob(f"home/of-{ann.id}")
    team[1].stop()
    try:
        admin.api("revocation", {"user": ann.id, "revoked": True}).raise_for_status()
    finally:
        team[1].start()
    eventually(lambda: not left.exists())


def test_a_revoked_users_folder_is_kept_for_them_alone_and_the_log_says_where(team, member):
    ann, admin = member("writers"), member("admins").open_dashboard()

    def folder_of(user):
        return Path(seen(team.http(0, user.token()).session().post(call("files__echo")))["cwd"])

    folder = folder_of(ann)
    (folder / "draft").touch()
    admin.api("revocation", {"user": ann.id, "revoked": True}).raise_for_status()
    eventually(lambda: str(folder) in team[0].run("logs").stdout)
    assert list(folder_of(member("writers")).iterdir()) == []
    admin.api("revocation", {"user": ann.id, "revoked": False}).raise_for_status()
    assert (folder_of(ann) / "draft").exists()


@needs_bubblewrap
def test_what_a_server_lists_from_one_users_home_is_not_listed_to_another(member):
    ann, bob = member("diarists"), member("diarists")
    seen(ann.host().session().post(call("diary__echo", stderr="anns_plan")))
    later = ann.host().session()
    seen(later.post(call("diary__echo")))
    eventually(lambda: "diary__anns_plan" in names(later))
    assert "diary__anns_plan" in names(ann.host().session())
    assert names(bob.host().session()) == {"diary__echo"}


def test_revoking_a_user_stops_a_shared_instance_that_has_values_of_theirs(team, member):
    ann, admin = member("lab"), member("admins").open_dashboard()
    with mcpgw.resolve("pooled", url=team.url, token=ann.access_token, variables={"token": ANN}) as tools:
        pid = json.loads(tools["echo"]().text)["pid"]
    admin.api("revocation", {"user": ann.id, "revoked": True}).raise_for_status()
    eventually(lambda: not alive(pid))


def test_disconnecting_tells_nothing_of_servers_outside_a_users_profiles(member):
    ann = member("eng")
    answers = [ann.api("disconnection", {"user": ann.id, "server": name}).json() for name in ("mirror", "nowhere")]
    assert answers == [{"error": "Nothing is stored under that name."}] * 2


def test_a_new_value_replaces_the_instance_at_every_replica(member):
    ann = member().connect("code", token="the-first-value")
    sessions = [ann.host(replica).session() for replica in (0, 1)]
    pids = [seen(session.post(call("code__echo")))["pid"] for session in sessions]
    ann.connect("code", token="the-second-value")
    assert [seen(each.post(call("code__echo", env="TOKEN")))["env"] for each in sessions] == ["the-second-value"] * 2
    eventually(lambda: not any(map(alive, pids)))


def test_a_call_does_not_wait_out_a_slow_renewal_which_then_ends_by_itself(member, service, monkeypatch):
    session = member().connect("notes").host().session()
    assert outcome(session, "notes__read") == "done"
    monkeypatch.setattr(service.issuer, "token_delay", 17)
    spent = service.issuer.issued[-1]
    del service.issuer.access_tokens[service.issuer.issued[-2]]
    assert outcome(session, "notes__read") == "unavailable"
    assert outcome(session, "notes__read") == "done"
    assert len(service.issuer.sent_to("/token", refresh_token=spent)) == 1


def test_one_replica_spends_a_refresh_token(member, service, monkeypatch):
    ann = member().connect("notes")
    sessions = [ann.host(replica).session() for replica in (0, 1, 0, 1)]
    assert {outcome(session, "notes__read") for session in sessions} == {"done"}
    monkeypatch.setattr(service.issuer, "token_delay", 0.5)  # so that the other replica comes meanwhile
    spent = service.issuer.issued[-1]
    del service.issuer.access_tokens[service.issuer.issued[-2]]
    with ThreadPoolExecutor() as threads:
        assert set(threads.map(lambda session: outcome(session, "notes__read"), sessions)) == {"done"}
    assert len(service.issuer.sent_to("/token", refresh_token=spent)) == 1


def test_a_replica_that_dies_in_a_refresh_leaves_no_call_waiting_for_its_lock(team, member, service, monkeypatch):
    ann = member().connect("notes")
    dying, surviving = (ann.host(replica).session() for replica in (1, 0))
    assert {outcome(session, "notes__read") for session in (dying, surviving)} == {"done"}
    monkeypatch.setattr(service.issuer, "token_delay", 5)
    spent = service.issuer.issued[-1]
    del service.issuer.access_tokens[service.issuer.issued[-2]]
    dying.post(call("notes__read"))
    eventually(lambda: service.issuer.sent_to("/token", refresh_token=spent))
    team[1].kill()
    team[1].start()
    assert "still being renewed" in str(surviving.post(call("notes__read")).result())
    assert len(service.issuer.sent_to("/token", refresh_token=spent)) == 1


def test_the_link_asks_for_a_scope_that_a_call_lacked_and_renews_an_ended_login(member, service):
    ann = member().connect("notes")
    session = ann.host().session()
    assert link_of(session, "notes__write")
    ann.connect("notes")
    assert outcome(session, "notes__write") == "done"

    del service.issuer.access_tokens[service.issuer.issued[-2]]
    del service.issuer.refresh_tokens[service.issuer.issued[-1]]
    assert link_of(session, "notes__read")
    ann.connect("notes")
    assert outcome(session, "notes__read") == "done"


def test_a_warm_call_reads_no_credential(team, member):
    ann = member()
    session = ann.host().session()
    ann.connect("notes").connect("code", token=ANN)
    tools = ("notes__read", "code__echo")
    for tool in tools:
        outcome(session, tool)
    with psycopg.connect(team.database) as connection:
        connection.execute("LOCK TABLE user_credentials, users, grants")
        results = [session.post(call(tool)).result() for tool in tools for _ in range(5)]
        blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        assert connection.execute(blocked).fetchone() == (0,)
    assert not any(result.get("isError") for result in results)


def test_disconnecting_revokes_the_tokens_and_is_for_the_user_or_an_admin(team, member, service):
    ann, bob, admin = member().connect("code", token=ANN).connect("notes"), member(), member("admins")
    refresh_token = service.issuer.issued[-1]
    session = ann.host(1).session()
    pid = seen(session.post(call("code__echo")))["pid"]
    assert bob.open_dashboard().api("disconnection", {"user": ann.id, "server": "code"}).is_client_error
    assert ann.accounts() == {"notes": True, "code": True}

    assert ann.submit("notes/disconnect").is_redirect
    assert refresh_token not in service.issuer.refresh_tokens
    admin.open_dashboard().api("disconnection", {"user": ann.id, "server": "code"}).raise_for_status()
    eventually(lambda: names(session) == {"notes__mcpgw_connect", "code__mcpgw_connect", "plain__echo"})
    eventually(lambda: not alive(pid))
    assert rows_of(team, ann) == []


def test_a_revoked_users_credentials_are_deleted(team, member):
    ann = member("eng", "lab").connect("pooled", token=ANN).connect("notes")
    admin = member("admins").open_dashboard()
    pids = [seen(ann.host(replica).session().post(call("pooled__echo")))["pid"] for replica in (0, 1)]
    assert len(rows_of(team, ann)) >= 3
    admin.api("revocation", {"user": ann.id, "revoked": True}).raise_for_status()
    assert rows_of(team, ann) == []
    eventually(lambda: not any(map(alive, pids)))
    admin.api("revocation", {"user": ann.id, "revoked": False}).raise_for_status()
    assert outcome(team.http(0, ann.token()).session(), "notes__read") == "needs_login"


def test_a_user_has_a_quota_of_instances(member):
    ann, bob = member(), member()
    sessions = [ann.host().session() for _ in range(9)]
    codes = [error_code(session.post(call("plain__echo")).result()) for session in sessions]
    assert codes == [None] * 8 + ["busy"]
    assert seen(bob.host().session().post(call("plain__echo")))["calls"] == 1
    assert sessions[0].send("DELETE", "/mcp").status < 300
    eventually(lambda: outcome(sessions[-1], "plain__echo") != "busy")


def test_the_key_can_be_rotated(provider, service):
    new_key = "another key for tests, which protects no more"
    servers = {
        "code": scripted(env={"TOKEN": "${user:token}"}),
        "notes": {"url": service.url, "oauth": {"per_user": True}},
    }
    profiles = {"all": {"members": ["group:eng"], "mcps": ["*"]}}
    with Replicas(None, 1) as team:

        def restart(*keys):
            team[0].stop()
            team.write(servers, team={"oidc": provider.oidc, "key": list(keys)}, profiles=profiles).start()

        restart(KEY)
        Member(team, "ann", "eng").connect("code", token=ANN).connect("notes")
        restart(new_key, KEY)
        restart(new_key)
        session = Member(team, "ann", "eng").host().session()
        assert json.loads(text(session.post(call("code__echo", env="TOKEN")).result()))["env"] == ANN
        assert outcome(session, "notes__read") == "done"
        restart(KEY)
        wait_for(Member(team, "ann", "eng").host().session(), "code__echo", "needs_login")
        assert files_holding("No key in team.key unseals", team[0].home)
        assert files_holding(ANN, team[0].home) == []


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("oauth = { per_user = true }", r"per_user: this gateway has no users"),
        ("oauth = { per_user = true }\nspares = 1", "spare"),
        ('oauth = { per_user = true }\nheaders = { Authorization = "x" }', "Authorization"),
        ('oauth = { per_user = true, grant = "client_credentials" }', "has no user"),
        ('oauth = { per_user = true, redirect_uri = "http://127.0.0.1:1/" }', "`redirect_uri`"),
    ],
)
def test_per_user_is_refused_where_it_cannot_work(keys, complaint):
    with pytest.raises(ConfigError, match=complaint):
        parse(f'[servers.a]\nurl = "https://a.example"\n{keys}', Path("config.toml"))
