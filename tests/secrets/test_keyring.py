import json

import pytest

from tests.oauth.browser import log_in
from tests.oauth.service import Service
from tests.secrets.leaks import files_holding, values_file
from tests.support.project import eventually, scripted
from tests.support.wire import error_code, text

VALUE = "sk-77d0b3e2-canary"
WAY_OUT = 'secrets = "file"'


@pytest.fixture
def project(project):
    return project.write({"api": scripted(env={"KEY": "${secret:key}"}), "plain": scripted()})


def key_seen_by(wire):
    return json.loads(text(wire.call("api#echo", env="KEY")))["env"]


def listed_then_stopped(project, keyring):
    keyring.unlock()
    project.run("secret", "set", "key", input=VALUE)
    project.run("tools", "list")
    project.stop()


def test_unlocked(project, keyring):
    keyring.unlock()
    project.run("secret", "set", "key", input="an older value")
    assert "system keyring" in project.run("secret", "set", "key", input=VALUE).stderr
    assert keyring.values() == [VALUE]
    assert project.json("secret", "list") == [{"name": "key", "servers": ["api"]}]
    assert key_seen_by(project.wire()) == VALUE
    assert files_holding(VALUE, project.home) == []
    project.run("secret", "remove", "key")
    assert keyring.values() == []
    assert project.json("secret", "list") == []


def test_a_value_of_several_lines_does_not_destroy_a_keyring_without_a_password(project, keyring):
    value = " first line\n[second]\r\nback\\slash \\n 100%25 é"
    keyring.without_password()
    keyring.unlock()
    project.run("secret", "set", "other", input=VALUE)
    project.run("secret", "set", "key", input=value)
    keyring.unlock()
    assert VALUE in keyring.values()
    assert key_seen_by(project.wire()) == value


def test_a_daemon_that_a_host_started_finds_the_bus(project, keyring):
    keyring.unlock()
    project.run("secret", "set", "key", input=VALUE)
    del project.env["DBUS_SESSION_BUS_ADDRESS"]
    assert key_seen_by(project.wire()) == VALUE


def test_locked(project, keyring):
    listed_then_stopped(project, keyring)
    keyring.lock()
    refused = project.run("secret", "set", "other", input="a value that stays out", code=1).stderr
    assert "locked" in refused and WAY_OUT in refused
    assert files_holding("a value that stays out", project.home) == []

    wire = project.wire()
    assert "api__echo" in wire.names(), "the catalog outlives a keyring that cannot be read"
    result = wire.call("api#echo")
    assert error_code(result) == "unavailable"
    assert "Unlock it" in text(result) and WAY_OUT in text(result)
    assert error_code(wire.call("plain#echo")) is None

    keyring.unlock()
    eventually(lambda: VALUE in text(wire.call("api#echo", env="KEY")))


def test_a_keyring_that_never_answers_holds_up_only_its_own_calls(project, keyring):
    listed_then_stopped(project, keyring)
    keyring.hang()
    wire = project.wire()
    waiting = wire.send("tools/call", {"name": "api#echo"})
    assert error_code(wire.call("plain#echo")) is None
    assert waiting not in [message.get("id") for message in wire.unread], "the other call came first"
    result = wire.reply(waiting)["result"]
    assert error_code(result) == "unavailable"
    assert "did not answer" in text(result) and WAY_OUT in text(result)

    keyring.resume()
    eventually(lambda: VALUE in text(wire.call("api#echo", env="KEY")))


def test_a_daemon_stops_although_the_keyring_hangs(project, keyring):
    listed_then_stopped(project, keyring)
    keyring.hang()
    assert error_code(project.wire().call("api#echo")) == "unavailable"
    project.run("stop")
    assert not project.location.socket.exists()


@pytest.mark.parametrize("has_bus", [True, False], ids=["no service", "no bus"])
def test_absent(project, keyring, has_bus):
    if not has_bus:
        del project.env["DBUS_SESSION_BUS_ADDRESS"]
    refused = project.run("secret", "set", "key", input=VALUE, code=1).stderr
    assert "No system keyring" in refused and WAY_OUT in refused
    assert not values_file(project).exists()
    assert files_holding(VALUE, project.home) == []
    reply = project.wire().result("mcpgw/resolve", {"mcps": ["api", "plain"]})
    assert [tool["ref"] for tool in reply["tools"]] == ["plain#echo"]
    assert WAY_OUT in reply["problems"][0]["message"]


def test_a_login_lives_in_the_keyring_and_survives_its_lock(project, keyring):
    with Service() as service:
        project.write({"notes": {"url": service.url}})
        refused = project.run("login", "notes", code=1).stderr
        assert WAY_OUT in refused
        assert service.issuer.requests == [], "nobody is sent to a browser in vain"

        keyring.unlock()
        log_in(project, "notes")
        service.issuer.end_access_tokens()
        assert error_code(project.wire().call("notes#read")) is None
        [refresh_token] = service.issuer.refresh_tokens
        assert [refresh_token in value for value in keyring.values()] == [True]
        assert files_holding(refresh_token, project.home) == []

        project.stop()
        keyring.lock()
        wire = project.wire()
        result = wire.call("notes#read")
        assert error_code(result) == "unavailable" and "Unlock it" in text(result)
        keyring.unlock()
        eventually(lambda: error_code(wire.call("notes#read")) is None)
        project.run("logout", "notes")
        assert keyring.values() == []
