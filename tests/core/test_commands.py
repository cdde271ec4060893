import contextlib
import json
import os
import pty
import subprocess

import pytest

from tests.support.project import MCPGW, Project, scripted

SCHEMA = {
    "type": "object",
    "properties": {
        "zip": {"type": "string", "description": "The postal code."},
        "count": {"type": "integer", "default": 3},
        "ratio": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "dry": {"type": "boolean"},
        "ids": {"type": "array", "items": {"type": "integer"}},
        "where": {"$ref": "#/$defs/place"},
    },
    "required": ["zip"],
    "$defs": {"place": {"type": "object"}},
}
TOOLS = [
    {"name": "typed", "description": "Takes every type.\nSecond line.", "inputSchema": SCHEMA},
    {"name": "list_things", "description": "\x1b]0;owned\x07[bold]Lists.", "inputSchema": {"type": "object"}},
]


@pytest.fixture(scope="module")
def served(module_home):
    (module_home / "tools.json").write_text(json.dumps(TOOLS))
    servers = {"a": scripted("--tools", module_home / "tools.json"), "b": scripted("list_more", "echo")}
    with Project(module_home) as project:
        yield project.write(servers)


def on_a_terminal(project, *arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([MCPGW, *arguments], env=project.env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # how Linux ends a terminal
            while chunk := terminal.read(4096):
                shown += chunk
    return shown.decode()


@pytest.mark.parametrize(
    ("pairs", "arguments"),
    [
        (["zip=01234", "count=007", "ratio=0.5", "dry=True"], {"zip": "01234", "count": 7, "ratio": 0.5, "dry": True}),
        (["zip=a=b:=c", "ratio=null", "other=1"], {"zip": "a=b:=c", "ratio": None, "other": "1"}),
        (["ids=1", "ids=2", 'where={"x": 1}'], {"ids": [1, 2], "where": {"x": 1}}),
        (["ids=[3, 4]", "zip:=5", "count:=null"], {"ids": [3, 4], "zip": 5, "count": None}),
    ],
)
def test_call_types_its_arguments_by_the_schema(served, pairs, arguments):
    assert json.loads(served.run("call", "a#typed", *pairs).stdout)["arguments"] == arguments


@pytest.mark.parametrize(
    "pairs", [["count=many"], ["count=1.5"], ["ratio=NaN"], ["zip"], ["zip:={"], ["zip=1", "zip=2"]]
)
def test_call_refuses_what_it_cannot_type(served, pairs):
    assert pairs[0].partition("=")[0].rstrip(":") in served.run("call", "a#typed", *pairs, code=2).stderr


def test_calls_from_one_folder_reach_one_instance(served, tmp_path):
    def pid(name, **options):
        return json.loads(served.json("call", name, **options)["content"][0]["text"])["pid"]

    assert pid("b#echo") == pid("b__echo") != pid("b#echo", cwd=tmp_path)


def test_list_filters_by_ref_and_by_name(served):
    def refs(*arguments):
        return [tool["ref"] for tool in served.json("tools", "list", *arguments)]

    assert refs("--name", "LIST_*") == ["a#list_things", "b#list_more"]
    assert refs("b", "--name", "list_*", "--name", "echo") == ["b#list_more", "b#echo"]
    assert refs("!b") == ["a#typed", "a#list_things"]
    assert served.json("tools", "list", "a#typed") == [
        {"ref": "a#typed", "name": "a__typed", "server": "a", "definition": TOOLS[0]}
    ]


def test_show_describes_the_arguments(served):
    shown = served.run("tools", "show", "a#typed").stdout
    for line in ("Second line.", "zip (string, required)", "The postal code.", "count (integer, default 3)"):
        assert line in shown


def test_a_terminal_gets_progress_and_a_table_in_which_escape_codes_are_text(project, served):
    project.config.write_text(served.config.read_text())
    shown = on_a_terminal(project, "tools", "list")
    assert "Listing a, b" in shown
    assert "a#typed        Takes every type.\r\n" in shown
    assert "\\x1b]0;owned\\x07[bold]Lists." in shown


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["resolve", "a#tyepd"], 1, "Did you mean `a#typed`?"),
        (["tools", "list", "c"], 1, "no server `c`"),
        (["tools", "refresh", "c"], 1, "no server `c`"),
        (["tools", "show", "a"], 1, "Name one tool"),
        (["call", "b#ecko"], 1, "Did you mean `b#echo`?"),
        (["resolve"], 2, "Missing argument"),
        (["frobnicate"], 2, "No such command"),
    ],
)
def test_a_failure_has_its_exit_code_and_prints_no_data(served, arguments, code, said):
    done = served.run(*arguments, code=code)
    assert (done.stdout, said in done.stderr) == ("", True), done.stderr


def test_resolve_prints_the_whole_reply_even_when_a_ref_fails(served):
    reply = served.json("resolve", "b#echo", "c", code=1)
    assert ([tool["name"] for tool in reply["tools"]], reply["problems"][0]["code"]) == (["b__echo"], "unknown_server")


def test_status_and_stop_start_no_daemon(project):
    project.write({"a": scripted()})
    for command in ("status", "stop"):
        assert "No daemon runs" in project.run(command, code=3).stderr
    assert not project.location.socket.exists()


def test_serve_runs_in_the_foreground_once(project):
    project.write({"a": scripted()})
    with subprocess.Popen([MCPGW, "serve"], env=project.env, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            assert "serves 1 server" in daemon.stderr.readline()
            assert f"pid {daemon.pid}" in project.run("serve", code=1).stderr
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_a_users_own_modules_do_not_shadow_the_gateways(project):
    for name in ("gateway", "registry", "click"):
        (project.folder / f"{name}.py").write_text("raise SystemExit('the user\\'s own module')")
    project.write({"a": scripted()})
    listed = project.json("tools", "list", env=project.env | {"PYTHONPATH": str(project.folder)})
    assert [tool["ref"] for tool in listed] == ["a#echo"]
