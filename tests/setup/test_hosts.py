"""Each host from `import` to a call, and from `install` to a call through the entry that it wrote."""

import json
import re
import shlex
import subprocess

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.setup.hostfiles import PATHS, TOKEN, as_on_windows, entries, parsed, put_sample
from tests.support.upstreams import Remote
from tests.support.wire import text

SECTIONS = {"mcpServers", "servers", "mcp_servers"}


@pytest.fixture(scope="module")
def remote():
    with Remote("legacy", "--token", TOKEN) as server:
        yield server


@pytest.mark.parametrize("host", PATHS)
def test_import_leads_to_a_call(user, remote, host):
    put_sample(user, host, remote.url(""), as_on_windows)
    user.run("import")
    assert TOKEN not in user.config.read_text()

    wire = user.wire()
    assert json.loads(text(wire.call("My-Files-v2#echo", env="API_TOKEN")))["env"] == TOKEN
    assert json.loads(text(wire.call("My-Files-v2#echo", env="TEAM")))["env"] == "blue"
    if host != "claude-desktop":
        result = wire.call("remote#echo", text="through")
        assert not result.get("isError") and "through" in text(result)


@pytest.mark.parametrize("host", PATHS)
def test_install_leaves_one_entry_that_works_and_all_else_as_it_was(user, remote, host):
    user.env["MCPGW_HOME"] = str(user.home / "state")
    path = put_sample(user, host, remote.url(""), as_on_windows)
    path.chmod(0o640)
    before, data = path.read_bytes(), parsed(path)
    (user.folder / ".env").write_text(f"TEAM=blue\nREMOTE_TOKEN={TOKEN}\n")
    user.run("import")
    said = user.run("install", host).stdout

    after = path.read_bytes()
    assert list(entries(path)) == ["mcpgw"]
    assert {key: parsed(path)[key] for key in data.keys() - SECTIONS} == {
        key: data[key] for key in data.keys() - SECTIONS
    }
    assert all(comment in after for comment in re.findall(rb"(?:// |# |/\* )[^\r]*", before))
    assert after.startswith(b"\xef\xbb\xbf") and after.count(b"\n") == after.count(b"\r\n")
    assert path.stat().st_mode & 0o777 == 0o640

    # As a host starts it: in another folder, with no more than HOME and what the entry says.
    entry = entries(path)["mcpgw"]
    env = {"HOME": str(user.home), **entry["env"]}
    started = StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd="/")

    async def use():
        async with Client(started) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            return names, await client.call_tool("My-Files-v2__echo", {"env": "API_TOKEN"})

    names, result = anyio.run(use)
    assert entry["command"].startswith("/")
    assert json.loads(result.content[0].text)["env"] == TOKEN
    assert ("remote__echo" in names) == (host != "claude-desktop")
    assert user.location.record.exists()

    assert "up to date" in user.run("install", host).stdout
    assert "points at mcpgw itself" in user.run("import").stdout
    assert path.read_bytes() == after

    [backup] = path.parent.glob("*.bak")
    assert backup.stat().st_mode & 0o777 == 0o600
    subprocess.run(shlex.split(said.partition("To undo: ")[2]), check=True)
    assert path.read_bytes() == before
