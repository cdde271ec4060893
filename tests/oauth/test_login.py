"""The `login` and `logout` commands, with no daemon."""

import contextlib
import json
import socket
import subprocess

import httpx2
import pytest

from tests.oauth.browser import log_in, opened, visit
from tests.secrets.leaks import FILE_STORE, files_holding, values_file
from tests.support.project import MCPGW, scripted

pytestmark = pytest.mark.usefixtures("configure")
SECRET = "cs-91b7f04d-canary"


@contextlib.contextmanager
def waiting_login(project, *options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([MCPGW, "login", "notes", *options], env=project.env, text=True, **pipes) as login:
        try:
            yield login, login.stdout.readline().strip()
        finally:
            login.kill()


def free_redirect_uri():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}/callback"


def logins(project):
    return [name for name in json.loads(values_file(project).read_text()) if name.startswith("login:")]


def test_a_login_registers_uses_pkce_and_names_the_resource(project, service):
    done = log_in(project, "notes", "--scope", "write")
    assert "Logged in to `notes`. Scopes: read write" in done.stderr
    [asked], [exchanged] = service.issuer.sent_to("/authorize"), service.issuer.sent_to("/token")
    assert asked["code_challenge_method"] == "S256" and exchanged["code_verifier"]
    assert asked["resource"] == exchanged["resource"] == service.url
    assert [client.client_name for client in service.issuer.clients.values()] == ["mcpgw"]
    [address] = opened(project)
    assert address.startswith("http://127.0.0.1:") and "?" not in address, "no server's text is on a command line"
    for token in service.issuer.issued:
        assert token not in done.stdout + done.stderr
        assert files_holding(token, project.home) == [values_file(project)]
    assert project.json("secret", "list") == []


def test_no_browser_takes_the_address_pasted_from_another_machine(project, service):
    with waiting_login(project, "--no-browser") as (login, url):
        assert url.startswith(f"{service.issuer.origin}/authorize?")
        ended_at = httpx2.get(url, trust_env=False).headers["location"]
        _, said = login.communicate(f'{url}\nnonsense\n "{ended_at.removeprefix("http://")}" \r\n')
    assert login.returncode == 0, said
    assert said.count("That is not where this login ended") == 2
    assert opened(project) == []


@pytest.mark.parametrize("options", [["--no-browser"], []], ids=["asked", "no browser installed"])
def test_the_printed_address_works_without_any_input(project, options):
    project.env |= {"BROWSER": "false", "PATH": "/nowhere"}
    with waiting_login(project, *options) as (login, url):
        visit(url)
        assert login.wait() == 0
    assert len(logins(project)) == 1


def test_a_refusal_keeps_the_earlier_login_and_cannot_steer_the_terminal(project, service):
    log_in(project, "notes")
    service.issuer.consents = False
    said = log_in(project, "notes", code=1).stderr
    assert "access_denied" in said and "You said \\x1b[31mno" in said
    assert service.issuer.issued[-1] in values_file(project).read_text()


@pytest.mark.parametrize("address", ["javascript:alert(1)", "file:///etc/hostname", "ms-settings:about"])
def test_an_authorization_url_of_another_kind_is_refused(project, service, address):
    service.issuer.metadata["authorization_endpoint"] = address
    done = log_in(project, "notes", code=1)
    assert "refused" in done.stderr
    assert address not in done.stdout
    assert opened(project) == []


def test_no_url_goes_through_a_shell(project, service):
    service.issuer.metadata["authorization_endpoint"] += (
        "?a=$(touch${IFS}marker)&b=`touch${IFS}marker`;touch${IFS}marker"
    )
    log_in(project, "notes")
    assert not (project.folder / "marker").exists()
    assert "touch" in service.issuer.sent_to("/authorize")[0]["a"]
    assert "touch" not in opened(project)[0]


def test_an_issuer_without_pkce_is_refused_until_the_user_vouches(project, service, configure):
    del service.issuer.metadata["code_challenge_methods_supported"]
    assert "assume_pkce = true" in log_in(project, "notes", code=1).stderr
    log_in(configure(oauth={"assume_pkce": True}), "notes")


def test_a_pre_registered_client_sends_its_secret_only_to_the_issuer_in_the_config(project, service, configure):
    issuer, redirect_uri = service.issuer, free_redirect_uri()
    del issuer.metadata["registration_endpoint"]
    assert "Register an app there" in log_in(project, "notes", code=1).stderr

    issuer.add_client("ours", redirect_uri, SECRET)
    oauth = {"client_id": "ours", "client_secret": "${secret:app}", "redirect_uri": redirect_uri}
    assert "mcpgw secret set app" in log_in(configure(oauth=oauth), "notes", code=2).stderr
    project.run("secret", "set", "app", input=SECRET)
    assert f'issuer = "{issuer.origin}"' in log_in(project, "notes", code=1).stderr
    assert SECRET not in str(issuer.requests)

    log_in(configure(oauth=oauth | {"issuer": issuer.origin}), "notes")
    assert issuer.sent_to("/token", client_secret=SECRET)
    assert values_file(project).read_text().count(SECRET) == 1, "the login holds no copy of it"


@pytest.mark.parametrize("key", ["client_id", "client_metadata_url"])
def test_a_public_client_needs_no_registration(project, service, configure, key):
    # Only a name here: the fixture knows the client already, and fetches nothing.
    client_id, redirect_uri = "https://app.example/client.json", free_redirect_uri()
    service.issuer.metadata["client_id_metadata_document_supported"] = True
    service.issuer.add_client(client_id, redirect_uri)
    log_in(configure(oauth={key: client_id, "redirect_uri": redirect_uri}), "notes")
    assert service.issuer.sent_to("/token", client_id=client_id)
    assert not service.issuer.sent_to("/register")


def test_a_secret_in_the_url_reaches_neither_the_terminal_nor_the_issuer(project, service, configure):
    configure(url=service.url + "?key=${secret:key}").run("secret", "set", "key", input=SECRET)
    service.metadata["resource"] = f"{service.url}?key={SECRET}"
    done = log_in(project, "notes")
    assert SECRET not in done.stdout + done.stderr + str(service.issuer.requests)


def test_configured_headers_go_to_the_server_alone_and_loopback_needs_no_proxy(project, service, configure):
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        project.env["ALL_PROXY"] = f"http://127.0.0.1:{dead_proxy.getsockname()[1]}"
        log_in(configure(headers={"X-Team": SECRET}), "notes")
    assert {headers["x-team"] for headers in service.headers} == {SECRET}
    assert service.issuer.headers and SECRET not in str(service.issuer.headers)


def test_logout_revokes_and_forgets(project, service):
    log_in(project, "notes")
    assert "tokens are revoked" in project.run("logout", "notes").stderr
    assert service.issuer.refresh_tokens == {}
    assert logins(project) == []
    assert "no login" in project.run("logout", "notes").stderr


def test_logout_works_after_the_server_has_left_the_config(project, service):
    log_in(project, "notes")
    assert "tokens are revoked" in project.write(gateway=FILE_STORE).run("logout", "notes").stderr
    assert service.issuer.refresh_tokens == {}


def test_logout_forgets_what_it_cannot_revoke_and_says_so(project, service):
    log_in(project, "notes")
    service.issuer.clients.clear()
    said = project.run("logout", "notes").stderr
    assert "not revoked" in said and service.issuer.origin in said
    assert logins(project) == []


@pytest.mark.parametrize(
    ("server", "advice"),
    [
        ("ntoes", "Did you mean `notes`"),
        ("local", "local server"),
        ("keyed", "Authorization header"),
        ("unset", "needs TEAM"),
        (f"https://app.example/mcp?key={SECRET}", "mcpgw add"),
    ],
)
def test_servers_that_cannot_be_logged_in_to(project, service, server, advice):
    remote = {"url": service.url}
    keyed, unset = (remote | {"headers": each} for each in ({"authorization": "x"}, {"X-Team": "${env:TEAM}"}))
    project.write({"notes": remote, "local": scripted(), "keyed": keyed, "unset": unset}, gateway=FILE_STORE)
    said = log_in(project, server, code=2).stderr
    assert advice in said and SECRET not in said
    assert service.headers == []
