"""Credentials go down every path, good and bad, and turn up in no output and no file but their source."""

import contextlib
import json
import re
import socket
import sys
from pathlib import Path

import httpx2
import pytest

from tests.secrets.leaks import FILE_STORE, files_holding, values_file
from tests.support.project import scripted
from tests.support.upstreams import Listener, table_of
from tests.support.wire import error_code, text

CARELESS = [sys.executable, "-IS", str(Path(__file__).with_name("careless.py"))]
STDIO_MODES = ["works", "exits", "refuses", "unlisted", "misnumbered", "silent"]
HTTP_MODES = [
    "works",
    "refuses",
    "unlisted",
    "misnumbered",
    "drops",
    "garbled",
    "307",
    "400",
    "401",
    "403",
    "404",
    "500",
]
# Each holds the word, so that one search finds any of them, whole, cut or escaped.
WORD = "canary"
SECRETS = {
    "plain": "canary-secret-5d1e",
    "awkward": "canary\"it's\\é+&/ canary",
    "lines": "canary-first-line\ncanary-second-line",
    "path": "canary-path-77aa",
}
VARIABLE = "canary-variable-0b3c"


@pytest.fixture(scope="module")
def remote():
    with Listener([*CARELESS, "--http"]) as listener:
        yield listener


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def configured_servers(remote, closed_port):
    arguments = ["${secret:plain}", "--token=${env:VARIABLE}", "${secret:awkward}"]
    env = {"GIVEN": "${secret:lines}", "GIVEN_API_KEY": "canary-literal-env"}
    headers = {"X-Key": "${secret:plain}", "X-Team": "canary-literal-header", "X-Auth": "Bearer ${env:VARIABLE}"}
    tail = "/${secret:path}?key=canary-literal-query&other=${secret:plain}"
    servers = {f"stdio-{mode}": table_of([*CARELESS, mode, *arguments], env=env) for mode in STDIO_MODES}
    servers |= {f"http-{mode}": {"url": remote.url(f"/{mode}{tail}"), "headers": headers} for mode in HTTP_MODES}
    servers["stdio-silent"]["connect_timeout"] = 2
    servers["stdio-works"] |= {"call_timeout": 2, "log_payloads": True}
    return servers | {
        "sse": {"url": remote.url(f"/500{tail}"), "headers": headers, "transport": "sse"},
        "down": {"url": f"http://user:canary-password@127.0.0.1:{closed_port}{tail}", "headers": headers},
        "not-tls": {"url": remote.url(f"/works{tail}").replace("http:", "https:"), "connect_timeout": 2},
        "bad-header": {"url": remote.url("/works"), "headers": {"X-Key": "${secret:lines}"}},
        "bad-url": {"url": "http://127.0.0.1:${secret:plain}/mcp"},
        "no-url": {"url": "${secret:plain}"},
        "no-command": {"command": "/nowhere/${secret:plain}", "args": arguments},
        "no-folder": table_of([*CARELESS, "works"], cwd="/nowhere/${secret:plain}"),
        "unset": table_of([*CARELESS, "works", *arguments, "${env:UNSET}"]),
    }


def leaks_in(outputs):
    near = re.compile(f".{{0,80}}{WORD}.{{0,30}}")
    return "\n".join(f"{name}: {found}" for name, said in outputs.items() for found in near.findall(said))


def everything_reported(project):
    commands = ["status", "status --json", "tools list", "tools list --json", "tools refresh", "tools search works"]
    commands += ["doctor", "logs", "calls --json", "secret list", "lock", "diff", "reload"]
    runs = {command: project.run(*command.split(), code=None) for command in commands}
    assert not [command for command, done in runs.items() if "Traceback" in done.stderr or "Usage:" in done.stderr]
    return {command: done.stdout + done.stderr for command, done in runs.items()}


def test_configured_servers(project, remote, closed_port):
    servers = configured_servers(remote, closed_port)
    project.write(servers, gateway=FILE_STORE, http={"port": 0, "auth": "none"})
    project.env["VARIABLE"] = VARIABLE
    for name, value in SECRETS.items():
        project.run("secret", "set", name, input=value)
    wire = project.wire()
    outputs = {"resolve": json.dumps(wire.result("mcpgw/resolve", {"mcps": list(servers)}))}
    results = {server: wire.request("tools/call", {"name": f"{server}#works"}) for server in servers}
    assert text(results["stdio-works"]["result"]) == "7" and text(results["http-works"]["result"]) == "5", "they arrive"
    for ref in ("stdio-works#hangs", "stdio-works#crashes", "http-works#crashes"):
        results[ref] = wire.call(ref)
        assert error_code(results[ref]) in ("timeout", "outcome_unknown")
    outputs |= {name: json.dumps(result) for name, result in results.items()}
    outputs["metrics"] = httpx2.get(f"{project.status()['http']}/metrics", trust_env=False).text
    outputs["server log"] = project.run("logs", "stdio-exits").stdout
    outputs["login"] = project.run("login", "http-500", "--no-browser", code=1).stderr
    outputs |= everything_reported(project)
    assert "given ***" in outputs["server log"] and "given ***" in outputs["stdio-exits"]
    assert not (leaks := leaks_in(outputs)), leaks

    sources = [project.config, values_file(project)]
    assert files_holding(WORD, project.home, but=sources) == []
    project.stop()
    assert files_holding(WORD, project.home, but=sources) == []


def test_servers_that_an_agent_gives(project, remote, closed_port):
    headers = {"X-Key": "canary-inline-header"}
    mcps = [remote.url(f"/{mode}/mcp?key=canary-inline-query") for mode in HTTP_MODES]
    mcps += [{"url": remote.url(f"/{mode}/canary-inline-path"), "headers": headers} for mode in ("works", "500")]
    mcps += [f"http://127.0.0.1:{closed_port}/mcp?key=canary-inline-query#tool", "https://[bad?key=canary-inline-query"]
    mcps += [table_of([*CARELESS, mode], env={"GIVEN": "canary-inline-env"}) for mode in STDIO_MODES[:-1]]
    mcps += [{"url": remote.url("/works"), "header": headers}]
    wire = project.write(gateway=FILE_STORE).wire()
    reply = wire.result("mcpgw/resolve", {"mcps": mcps})
    works = [tool["ref"] for tool in reply["tools"] if tool["ref"].endswith("#works")]
    assert [text(wire.call(ref)) for ref in works] == ["1"] * 3
    outputs = {"resolve": json.dumps(reply), **everything_reported(project)}
    assert not (leaks := leaks_in(outputs)), leaks
    project.stop()
    assert files_holding(WORD, project.home) == []


@pytest.mark.parametrize(
    "line",
    [
        'headers = { Authorization = "Bearer canary-value }',
        'headers = "Bearer canary-value"',
        'headers = { "Authorization: Bearer" = ["canary-value"] }',
        'transport = "canary-value"',
        'oauth = { client_secret = "canary-value" }',
        'oauth = { issuer = "canary-value", redirect_uri = "http://127.0.0.1:canary-value/" }',
    ],
)
def test_a_config_error_repeats_no_value(project, line):
    project.config.write_text(f'[servers.api]\nurl = "http://127.0.0.1/mcp?key=canary-query"\n{line}\n')
    said = project.run("secret", "list", code=2).stderr
    assert str(project.config) in said and WORD not in said


def test_results_pass_unchanged_and_other_servers_inherit_nothing(project):
    project.write({"api": scripted(env={"KEY": "${env:VARIABLE}"}), "other": scripted()})
    project.env["VARIABLE"] = VARIABLE
    with contextlib.closing(project.wire()) as wire:
        assert VARIABLE in text(wire.call("api#echo", env="KEY"))
        assert VARIABLE not in text(wire.call("other#echo", env="VARIABLE"))
