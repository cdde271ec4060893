import json

import pytest

from tests.setup.hostfiles import PATHS, entries, files_in, parsed, put, put_sample, put_servers
from tests.support.project import MCPGW

TIME = {"command": "time-server"}


def view(path):
    args = entries(path)["mcpgw"]["args"]
    return args[args.index("connect") + 1 :]


@pytest.mark.parametrize("host", PATHS)
def test_a_host_with_no_file_gets_one(user, host):
    user.env["PATH"] = ".:bin:/opt/tools:/opt/tools"
    said = user.run("install", host).stdout
    entry = entries(user.home / PATHS[host])["mcpgw"]
    assert (entry["command"], entry["args"]) == (MCPGW, ["--config", str(user.config), "connect"])
    assert entry["env"] == {"PATH": "/opt/tools:/bin:/usr/bin"}
    assert "To undo: rm " in said


def test_keep_leaves_the_hosts_entries(user):
    path = put_sample(user, "cursor")
    before = entries(path)
    user.run("import")
    user.run("install", "Cursor", "--keep")
    assert entries(path) == before | {"mcpgw": entries(path)["mcpgw"]}


def test_a_dry_run_writes_nothing(user):
    put_sample(user, "vscode")
    user.run("import")
    saved = files_in(user.home)
    assert "would be taken out" in user.run("install", "VS Code", "--dry-run").stdout
    assert files_in(user.home) == saved


def test_only_what_the_gateway_really_serves_is_taken_out(user):
    asking = {"command": "ask", "env": {"KEY": "${input:key}"}}
    given = {"clock": TIME, "off": {"command": "off"}, "asking": asking, "pipe": {"url": "unix:///run/a.sock"}}
    put_servers(user, "vscode", given)
    user.run("import")
    user.config.write_text(user.config.read_text().replace('command = "off"', 'command = "off"\nenabled = false'))
    given |= {"clock": {"command": "another-clock"}, "renamed": TIME}
    path = put_servers(user, "vscode", given)

    report = user.json("install", "vscode")
    assert report["removed"] == {"renamed": "clock"}
    assert entries(path).keys() == {"mcpgw", "clock", "off", "asking", "pipe"}
    assert "mcpgw secret set input.key" in report["kept"]["asking"]

    user.run("secret", "set", "input.key", input="now it is set")
    assert user.json("install", "vscode")["removed"] == {"asking": "asking"}


def test_a_server_that_is_down_in_the_gateway_stays_in_the_host(user):
    path = put_servers(user, "cursor", {"time": TIME})
    user.run("import")
    user.run("tools", "refresh", code=1)
    assert "cannot use `time` now" in user.run("install", "cursor").stdout
    assert "time" in entries(path)


@pytest.mark.parametrize(
    ("host", "limit"),
    [
        ("gemini", {"excludeTools": ["wipe"]}),
        ("gemini", {"includeTools": ["now"]}),
        ("vscode", {"sandboxEnabled": True}),
    ],
)
def test_a_host_never_gains_what_its_own_entry_kept_from_it(user, host, limit):
    user.write({"time": TIME})
    path = put_servers(user, host, {"time": TIME | limit})
    user.run("install", host)
    user.run("install", host)
    assert "time" in entries(path)
    assert view(path) == ["*", "!time"]


def test_an_earlier_entry_is_brought_up_to_date_and_keeps_the_users_choices(user):
    user.write({"time": TIME})
    earlier = {"command": "/gone/mcpgw", "args": ["connect", "--profile", "p"], "env": {"A": "1"}, "trust": True}
    path = put_servers(user, "gemini", {"gateway": earlier, "time": TIME})
    user.run("install", "gemini")
    assert list(entries(path)) == ["gateway", "time"]
    entry = entries(path)["gateway"]
    assert (entry["command"], entry["args"][2:]) == (MCPGW, earlier["args"])
    assert entry["env"]["A"] == "1" and entry["trust"] is True


def test_codex_entry_is_brought_up_to_date_and_outwaits_the_slowest_server(user):
    user.write({"slow": TIME | {"call_timeout": 900}})
    earlier = '[mcp_servers.mcpgw]  # ours\ncommand = "mcpgw"\nargs = ["connect"]\n\n[mcp_servers.mcpgw.env]\nA = "1"\n'
    path = put(user.home / PATHS["codex"], earlier)
    user.run("install", "codex")
    entry = entries(path)["mcpgw"]
    assert entry["tool_timeout_sec"] > 900 and entry["env"].keys() == {"A", "PATH"}
    assert "# ours" in path.read_text()


def test_the_entry_of_another_config_is_left_alone(user):
    other = {"command": MCPGW, "args": ["--config", str(put(user.home / "other.toml", "")), "connect"]}
    path = put_servers(user, "cursor", {"mcpgw": other})
    assert user.json("install", "cursor")["entry"] == "mcpgw-2"
    assert entries(path)["mcpgw"] == other


def test_geminis_list_of_allowed_servers_gains_the_gateway(user):
    user.write({"time": TIME})
    path = put_servers(user, "gemini", {"time": TIME}, mcp={"allowed": ["time"]})
    user.run("install", "gemini")
    assert "mcpgw" in parsed(path)["mcp"]["allowed"]


def test_an_editor_passes_on_its_workspace_if_a_server_used_it(user):
    path = put_servers(user, "cursor", {"git": {"command": "git-server", "args": ["${workspaceFolder}"]}})
    user.run("import")
    user.run("install", "cursor")
    assert parsed(user.config)["servers"]["git"] == {"command": "git-server", "args": ["."], "cwd": "client"}
    assert view(path) == ["--cwd", "${workspaceFolder}"]


@pytest.mark.parametrize(
    ("host", "content"),
    [
        ("claude-code", '{"mcpServers": {"a": {"command": "a"}'),
        ("claude-code", '{"mcpServers": {}} {"more": 1}'),
        ("cursor", '{"mcpServers": ["a"]}'),
        ("cursor", '{"mcpServers": {}}'.encode("utf-16")),
        ("codex", "[mcp_servers.a\n"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_never_written(user, host, content):
    path = put(user.home / PATHS[host], content)
    saved = files_in(user.home)
    assert str(path) in user.run("install", host, code=2).stderr
    assert files_in(user.home) == saved


def test_a_link_stays_a_link(user):
    real = put(user.home / "dotfiles/cursor.json", {"mcpServers": {}})
    link = user.home / PATHS["cursor"]
    link.parent.mkdir()
    link.symlink_to(real)
    user.run("install", "cursor")
    assert link.is_symlink() and "mcpgw" in json.loads(real.read_text())["mcpServers"]


def test_a_projects_backup_stays_out_of_the_project(user):
    path = put(user.folder / ".mcp.json", {"mcpServers": {"time": TIME}})
    user.run("import", path)
    report = user.json("install", "claude-code", "--project", ".")
    assert list(entries(path)) == ["mcpgw"]
    assert report["backup"].startswith(str(user.home / ".local/state/mcpgw"))


def test_variables_that_only_the_shell_has_are_pointed_out(user):
    user.write({"a": TIME | {"env": {"A": "${env:IN_SHELL}", "B": "${env:IN_FILE}"}}})
    user.env |= {"IN_SHELL": "shell-value", "IN_FILE": "1"}
    put(user.folder / ".env", "IN_FILE=1\n")
    said = user.run("install", "cursor").stderr
    assert "IN_SHELL" in said and "IN_FILE" not in said
    assert "shell-value" not in (user.home / PATHS["cursor"]).read_text()
