"""What the daemon does with a login."""

import time

import httpx2
import psutil
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.oauth.browser import log_in, opened
from tests.oauth.service import Service
from tests.secrets.leaks import FILE_STORE, files_holding, values_file
from tests.support.project import Project, eventually
from tests.support.wire import MODERN, error_code, modern_meta, text

pytestmark = pytest.mark.usefixtures("configure")
SECRET = "cs-4e0a6c2b-canary"


def outcome(wire, tool="read"):
    result = wire.call(f"notes#{tool}")
    return error_code(result) or text(result)


def log_in_briefly(project, service):
    """The access token has expired when this returns, and the next one will last."""
    service.issuer.lifetime = 1
    log_in(project, "notes")
    service.issuer.lifetime = 3600
    time.sleep(1)  # the client goes by the clock
    service.issuer.end_access_tokens()


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_from_needs_login_to_logout_on_one_connection(project, configure, transport):
    with Service(transport) as service:
        service.metadata_path = "/elsewhere"  # only a challenge names it
        wire = configure(url=service.url).wire()
        [problem] = wire.result("mcpgw/resolve", {"mcps": ["notes"]})["problems"]
        assert problem["code"] == "needs_login"
        result = wire.call("notes#read")
        assert error_code(result) == "needs_login" and "`mcpgw login notes`" in text(result)
        assert project.status("notes")["state"] == "needs_login"
        assert opened(project) == [] and service.issuer.requests == []

        log_in(project, "notes")
        assert outcome(wire) == outcome(project.wire()) == "done"
        assert len(service.issuer.sent_to("/token")) == 1

        project.run("logout", "notes")
        assert service.issuer.access_tokens, "the server would still take the token"
        assert outcome(wire) == "needs_login"
        project.stop()


@pytest.mark.parametrize("cause", ["expired", "rejected"])
def test_five_calls_share_one_refresh_which_is_saved_before_use(project, service, cause):
    log_in_briefly(project, service) if cause == "expired" else log_in(project, "notes")
    wires = [project.wire() for _ in range(5)]
    if cause == "rejected":
        assert [outcome(wire) for wire in wires] == ["done"] * 5
        service.ran.clear()
        service.issuer.end_access_tokens()
    was_saved = []
    service.before_accepting = lambda token: was_saved.append(token in values_file(project).read_text())
    service.issuer.token_delay = 0.5
    calls = [wire.send("tools/call", {"name": "notes#read"}) for wire in wires]
    assert [text(wire.reply(call)["result"]) for wire, call in zip(wires, calls, strict=True)] == ["done"] * 5
    assert len(service.issuer.refreshes()) == 1
    assert service.ran == ["read"] * 5
    assert was_saved and all(was_saved)


def test_a_login_survives_restarts_with_an_expired_token(project, service):
    log_in_briefly(project, service)
    for refreshes in (1, 2):
        assert outcome(project.wire()) == "done"
        assert len(service.issuer.refreshes()) == refreshes
        project.stop()
        service.issuer.end_access_tokens()
    assert len(service.issuer.sent_to("/authorize")) == 1


def test_a_login_survives_a_5xx_from_the_token_endpoint(project, service):
    log_in_briefly(project, service)
    service.issuer.outage = 503
    result = project.wire().call("notes#read")
    assert error_code(result) == "unavailable" and "503" in text(result)
    project.stop()
    service.issuer.outage = None
    wire = project.wire()
    eventually(lambda: outcome(wire) == "done")
    assert len(service.issuer.refreshes()) == 2, "it backs off between tries"
    project.stop()
    for token in service.issuer.issued:
        assert files_holding(token, project.home, but=[values_file(project)]) == []


@pytest.mark.parametrize("ending", ["cancel", "stop"])
def test_a_refresh_is_saved_although_its_call_ends(project, service, ending):
    log_in(project, "notes")
    wire = project.wire()
    assert outcome(wire) == "done"
    service.issuer.end_access_tokens()
    service.issuer.token_delay = 1.5
    call = wire.send("tools/call", {"name": "notes#read"})
    eventually(service.issuer.refreshes)
    wire.write(method="notifications/cancelled", params={"requestId": call})
    if ending == "stop":
        project.stop()
    assert outcome(project.wire()) == "done"
    assert len(service.issuer.refreshes()) == 1


def test_a_refresh_keeps_the_catalog_and_a_login_drops_it(project, service):
    log_in(project, "notes")
    wire = project.wire()
    assert wire.names()
    service.issuer.end_access_tokens()
    assert outcome(wire) == "done"
    project.stop()
    service.takes_tokens = False
    assert project.wire().names()
    log_in(project, "notes")
    assert project.wire().names() == []


@pytest.mark.parametrize("who_refuses", ["issuer", "server"])
def test_a_login_that_has_ended_needs_a_new_one(project, service, who_refuses):
    log_in(project, "notes")
    wire = project.wire()
    assert outcome(wire) == "done"
    if who_refuses == "issuer":
        service.issuer.end_access_tokens()
        service.issuer.refresh_tokens.clear()
    else:
        service.takes_tokens = False
    assert [outcome(wire) for _ in range(6)] == ["needs_login"] * 6
    assert len(service.issuer.refreshes()) <= 3
    service.takes_tokens = True
    log_in(project, "notes")
    assert outcome(wire) == "done"


def test_step_up_adds_the_scopes_that_calls_lacked(project, service):
    log_in(project, "notes")
    wire = project.wire()
    result = wire.call("notes#write")
    assert error_code(result) == "needs_login" and "more permissions for this request (write)" in text(result)
    assert [outcome(wire, "admin"), outcome(wire, "read")] == ["needs_login", "done"]
    log_in(project, "notes")
    assert sorted(service.issuer.sent_to("/authorize")[-1]["scope"].split()) == ["admin", "read", "write"]
    assert [outcome(wire, tool) for tool in ("read", "write", "admin")] == ["done"] * 3

    service.forbidden.add("admin")
    assert outcome(wire, "admin") == "unavailable", "one more login would not help"


def test_credentials_that_a_challenge_repeats_are_masked(project, service, configure):
    service.scope_named = lambda _, request: f"{request.headers['authorization']} {request.headers['x-team']}"
    log_in(configure(headers={"X-Team": SECRET}), "notes")
    assert "(Bearer *** ***)" in text(project.wire().call("notes#write"))
    project.stop()
    for value in (SECRET, *service.issuer.issued):
        assert files_holding(value, project.home, but=[project.config, values_file(project)]) == []


def test_a_token_goes_to_no_other_url_issuer_or_config(project, service, configure):
    log_in(project, "notes")
    with Service() as other:
        assert outcome(configure(url=other.url).wire()) == "needs_login"
        assert other.headers and not any("authorization" in headers for headers in other.headers)
        configure(oauth={"issuer": other.issuer.origin}).run("reload")
        assert outcome(project.wire()) == "needs_login"
        assert other.issuer.requests == []
    with Project(project.home, "other").write({"notes": {"url": service.url}}, gateway=FILE_STORE) as stranger:
        assert outcome(stranger.wire()) == "needs_login"
    assert not any("authorization" in headers for headers in service.headers)
    configure().run("reload")
    assert outcome(project.wire()) == "done"


def test_a_clients_own_token_is_never_sent_upstream(project, service):
    project.write({"notes": {"url": service.url}}, gateway=FILE_STORE, http={"port": 0})
    log_in(project, "notes")
    token = project.run("token", "create", "agent").stdout.strip()
    headers = {"authorization": f"Bearer {token}", "cookie": f"session={token}", "mcp-protocol-version": MODERN}
    headers |= {"mcp-method": "tools/call", "mcp-name": "notes__read", "accept": "application/json, text/event-stream"}
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "notes__read", "_meta": modern_meta()},
    }
    reply = httpx2.post(f"{project.status()['http']}/mcp", headers=headers, json=call, trust_env=False, timeout=40)
    assert service.ran == ["read"], reply.text
    assert token not in str(service.headers) + str(service.issuer.requests)
    assert not any(issued in reply.text + str(reply.headers) for issued in service.issuer.issued)


def robot(service, **proof):
    return {"grant": "client_credentials", "issuer": service.issuer.origin, "client_id": "robot", **proof}


def test_client_credentials_need_no_person(project, service, configure):
    service.issuer.robot_secret = SECRET
    configure(oauth=robot(service, client_secret="${secret:robot}", scopes=["read"]))
    project.run("secret", "set", "robot", input="a wrong secret")
    said = log_in(project, "notes", code=1).stderr + text(project.wire().call("notes#read"))
    assert said.count("Check `client_id` and its secret") == 2 and "a wrong secret" not in said

    project.run("secret", "set", "robot", input=SECRET)
    wire = project.wire()
    assert outcome(wire) == "done"
    service.issuer.end_access_tokens()
    assert outcome(wire) == "done"
    result = wire.call("notes#write")
    assert error_code(result) == "unavailable" and "Check `scopes`" in text(result)
    assert opened(project) == []


@pytest.mark.parametrize(
    "make_key",
    [
        lambda: ec.generate_private_key(ec.SECP256R1()),
        lambda: rsa.generate_private_key(65537, 2048),
        ed25519.Ed25519PrivateKey.generate,
    ],
    ids=["P-256", "RSA", "Ed25519"],
)
def test_a_client_can_sign_in_place_of_sending_a_secret(project, service, configure, make_key):
    key = make_key()
    service.issuer.robot_key = key.public_key()
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    configure(oauth=robot(service, private_key="${secret:key}")).run("secret", "set", "key", input=pem.decode())
    assert "client credentials work" in log_in(project, "notes").stderr


def test_a_key_that_is_no_key_is_named(project, service, configure):
    result = configure(oauth=robot(service, private_key="not a key")).wire().call("notes#read")
    assert error_code(result) == "unavailable" and "PEM" in text(result)


def test_the_sdk_is_loaded_only_for_a_server_with_a_login(project, service):
    def has_sdk():
        # With the file store, only the SDK brings this extension into the daemon.
        return any("cryptography" in each.path for each in psutil.Process(project.pid).memory_maps())

    service.is_open = True
    wire = project.wire()
    assert outcome(wire) == "done"
    service.is_open = False
    assert outcome(wire) == "needs_login"
    assert not has_sdk()
    log_in(project, "notes")
    assert outcome(wire) == "done"
    assert has_sdk()


def test_a_host_hears_of_the_tools_that_a_login_brings(project):
    wire = project.wire().initialize()
    assert wire.names() == []
    log_in(project, "notes")
    wire.heard("notifications/tools/list_changed")
    assert "notes__read" in wire.names()
