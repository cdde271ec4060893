"""Code mode, through the daemon."""

import ast
import json
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

import mcpgw
from gateway.tools import shapes
from gateway.tools.python_types import python_type
from tests.context.mirror import mirror, saying
from tests.rules.ledger import Ledger
from tests.support.client import Client
from tests.support.links import HttpLink
from tests.support.project import ROOT, Project, alive, eventually
from tests.support.wire import error_code, text

RULES = [
    {"mcps": ["db#delete"], "action": "ask"},
    {"mcps": ["db#query"], "when": 'arguments.database == "secret"', "action": "deny"},
]
ASKING = 'await call("db#ping")\ngone = await call("db#delete", {"id": %d})\nawait call("db#log")\ngone'


@pytest.fixture(scope="module")
def shared():
    with Project.temporary() as project:
        project.ledger = Ledger(project.folder)
        servers = {"m": mirror(shared=True), "db": project.ledger.table(shared=True)}
        profiles = {"coder": {"mcps": ["*"], "code": True}}
        project.write(servers, profiles=profiles, rules=RULES, gateway={"approval_wait": 0}, http={"port": 0})
        yield project.start()


@pytest.fixture
def ran(shared):
    """The names of the tools that have run since this was last asked."""
    shared.ledger.new_calls()
    return lambda: [name for name, _ in shared.ledger.new_calls()]


@pytest.fixture
def wire(shared):
    with shared.attached(code=True) as wire:
        yield wire


def run(wire, code):
    result = wire.call("run_code", code=code)
    assert not result.get("isError"), result
    return text(result)


def failure(wire, code):
    result = wire.call("run_code", code=code)
    assert result["isError"]
    return text(result)


def mirrored(result, tool="plain"):
    return f'await call("m#{tool}", {{"result": {result!r}}})'


def workers_of(project):
    return [each for each in psutil.Process(project.pid).children() if "gateway.tools.worker" in each.cmdline()]


def test_each_way_to_turn_it_on(shared, enter):
    names = ["search_tools", "describe_tool", "read_result", "run_code"]
    assert shared.attached(profile="coder").names() == names
    with shared.connect("--code") as bridge:
        assert bridge.initialize().names() == names
    enter(shared)
    with mcpgw.resolve("db", code=True) as tools:
        assert [tool.name for tool in tools] == names
        assert tools["run_code"](code='(await call("db#log", {"limit": 2}))["limit"] + 1').text == "3"


def test_a_call_gives_the_structured_result_else_the_text_parsed(wire):
    results = [saying("ignored", structuredContent={"rows": [1]}), saying('{"a": [2]}'), saying("plain")]
    code = f"print('first')\n[{', '.join(map(mirrored, results))}, {{(1, 2): {{3}}}}]"
    assert run(wire, code) == 'first\n[{"rows":[1]},{"a":[2]},"plain",{"[1, 2]":[3]}]'


def test_a_script_gets_whole_results_and_its_answer_has_the_budget(wire):
    large = 'said = await call("m#plain", {"result": {"content": [{"type": "text", "text": "ab" * 50_000}]}})\n'
    assert run(wire, large + "len(said)") == "100000"
    handle = re.search(r'handle="(\w+)"', run(wire, large + "said"))[1]
    assert text(wire.call("read_result", handle=handle, offset=99_998)).startswith("ab\n")


def test_calls_run_side_by_side_and_are_in_the_log(shared, wire):
    code = 'import asyncio\nawait asyncio.gather(*[call("db#log", {"limit": n}) for n in range(40)])'
    assert json.loads(run(wire, code)) == [{"limit": n} for n in range(40)]
    eventually(lambda: shared.run("calls", "--json", "--limit", 100).stdout.count("db#log") >= 40)


def test_the_view_and_the_rules_hold(shared, ran):
    wire = shared.attached(code=True, mcps=["db", "!db#ping"])
    for name in ("db#ping", "m#plain", "run_code"):
        assert "Unknown tool" in failure(wire, f"await call({name!r})")
    code = 'try:\n  await call("db#query", {"database": "secret"})\nexcept RuntimeError as e:\n  said = str(e)\nsaid'
    assert "rules deny" in run(wire, code)
    assert ran() == []


def test_a_failed_script_says_which_calls_had_run(wire):
    said = failure(wire, 'await call("db#ping")\nawait call("db#query", {"database": "a", "fail": "error"})')
    assert "line 2" in said and "RuntimeError" in said
    assert said.endswith('1. db#ping {} ran\n2. db#query {"database":"a","fail":"error"} gave an error')


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("open('config.toml').read()", "PermissionError"),
        ("import socket", "ModuleNotFoundError"),
        ("def f(:", "SyntaxError"),
        ("x = []\nwhile True: x.append('a' * 10**7)", "MemoryError"),
        ("x = ['a' * 10**4]\nfor _ in range(60): x = [x, x]\nx", "cannot be given"),
        ("await call('db#ping', {'a': b'x'})", "cannot be sent"),
        ("await call('db#log', limit=1)", "Write call("),
        ("call('db#ping')", "without `await`"),
        ("while True: await call('db#ping')", "1000 calls at most"),
    ],
)
def test_what_a_script_cannot_do(wire, code, said):
    assert said in failure(wire, code)
    assert run(wire, "1 + 1") == "2"


def test_nothing_is_left_of_the_script_before(wire):
    run(wire, "secret = 1")
    assert "NameError" in failure(wire, "secret")


@pytest.mark.parametrize("by", ["resume", "code"])
def test_an_approval_suspends_it_and_no_call_is_repeated(shared, wire, ran, by):
    code = ASKING % len(by)
    result = wire.call("run_code", code=code)
    assert error_code(result) == "needs_approval" and ran() == ["ping"]
    mark = result["_meta"]["mcpgw/error"]
    again = {by: mark["resume"] if by == "resume" else code}
    assert error_code(wire.call("run_code", **again)) == "needs_approval"
    shared.wire().result("mcpgw/approve", {"id": mark["approval"]})
    assert "not this client's" in text(shared.attached(code=True).call("run_code", resume=mark["resume"]))
    assert json.loads(text(wire.call("run_code", **again))) == {"id": len(by)}
    assert ran() == ["delete", "log"]
    assert "expired or ended" in text(wire.call("run_code", resume=mark["resume"]))


def test_a_session_name_does_not_share_a_script_between_folders_or_credentials(shared, tmp_path):
    own = {"code": True, "session": "crew", "cwd": str(shared.folder), "env": {"API_TOKEN": "the-first-credential"}}
    script = shared.attached(**own).call("run_code", code=ASKING % 50)["_meta"]["mcpgw/error"]["resume"]
    for other in ({"cwd": str(tmp_path)}, {"env": {"API_TOKEN": "the-second-credential"}}):
        assert "not this client's" in text(shared.attached(**own | other).call("run_code", resume=script))
    again = shared.attached(**own | {"env": own["env"] | {"COLUMNS": "80"}})
    assert error_code(again.call("run_code", resume=script)) == "needs_approval"


@pytest.mark.parametrize("code", ["needs_approval", "unavailable"])
def test_a_call_that_a_server_has_answered_never_counts_as_unsent(wire, code):
    answer = saying("Try later.", isError=True, _meta={"mcpgw/error": {"code": code}})
    assert failure(wire, mirrored(answer)).endswith("gave an error")


def test_abandoned_scripts_do_not_use_up_the_clients_workers(wire):
    ids = [wire.call("run_code", code=ASKING % n)["_meta"]["mcpgw/error"]["resume"] for n in range(100, 105)]
    assert "expired" in text(wire.call("run_code", resume=ids[0]))
    assert error_code(wire.call("run_code", resume=ids[1])) == "needs_approval"


@pytest.mark.parametrize("ending", ["expiry", "reconnect", "stop", "kill"])
def test_the_same_code_does_not_silently_repeat_a_suspended_script_that_has_ended(project, ending):
    ledger = Ledger(project.folder)
    gateway = {"approval_wait": 0, "approval_ttl": 1 if ending == "expiry" else 3600}
    wire = project.write({"db": ledger.table()}, rules=RULES, gateway=gateway).attached(code=True)
    assert error_code(wire.call("run_code", code=ASKING % 1)) == "needs_approval"
    [worker] = workers_of(project)
    if ending == "reconnect":
        wire.close()
    elif ending != "expiry":
        getattr(project, ending)()
    eventually(lambda: not alive(worker.pid))
    if ending != "expiry":
        wire = project.attached(code=True)
    said = failure(wire, ASKING % 1)
    assert "expired" in said and "1 call to db#ping ran" in said
    assert [name for name, _ in ledger.new_calls()] == ["ping"]
    # Now the model knows.
    assert error_code(wire.call("run_code", code=ASKING % 1)) == "needs_approval"
    assert [name for name, _ in ledger.new_calls()] == ["ping"]


def test_an_evicted_script_is_told_of_to_its_own_client(shared, wire, ran):
    for n in range(200, 205):
        wire.call("run_code", code=ASKING % n)
    assert error_code(shared.attached(code=True).call("run_code", code=ASKING % 200)) == "needs_approval"
    ran()
    assert "expired" in failure(wire, ASKING % 200) and ran() == []


def test_the_same_code_does_not_repeat_a_script_whose_resumption_is_under_way_or_was_cancelled(shared, wire, ran):
    code = ASKING % 300 + "\nwhile True: pass"
    approval = wire.call("run_code", code=code)["_meta"]["mcpgw/error"]["approval"]
    shared.wire().result("mcpgw/approve", {"id": approval})
    resumed = wire.begin("run_code", code=code)
    eventually(lambda: "log" in ran())
    assert "already been resumed" in failure(wire, code)
    wire.write(method="notifications/cancelled", params={"requestId": resumed})
    assert run(wire, "1") == "1"
    assert "1 call to db#delete ran" in failure(wire, code) and ran() == []


def test_a_script_that_was_resumed_to_its_end_can_be_run_again(shared, wire):
    approval = wire.call("run_code", code=ASKING % 400)["_meta"]["mcpgw/error"]["approval"]
    shared.wire().result("mcpgw/approve", {"id": approval})
    run(wire, ASKING % 400)
    assert error_code(wire.call("run_code", code=ASKING % 400)) == "needs_approval"


@pytest.fixture
def small(project):
    """A gateway of three workers, since to fill the real one takes 64 processes."""
    project.write({"db": Ledger(project.folder).table(shared=True)}, rules=RULES, gateway={"approval_wait": 0})
    serve = "from gateway import limits; limits.WORKERS = 3; from gateway.cli.root import mcpgw; mcpgw(['serve'])"
    with subprocess.Popen([sys.executable, "-c", serve], env=project.env, cwd=ROOT) as daemon:
        try:
            eventually(project.is_running)
            yield project
        finally:
            daemon.terminate()


def test_suspended_scripts_make_room_for_others(small):
    modest, greedy, newcomer = (small.attached(code=True) for _ in range(3))
    owners = [modest, greedy, greedy]
    marks = [each.call("run_code", code=ASKING % n)["_meta"]["mcpgw/error"] for n, each in enumerate(owners)]
    assert run(newcomer, "1 + 1") == "2"
    results = [each.call("run_code", resume=mark["resume"]) for each, mark in zip(owners, marks, strict=True)]
    assert ["expired" in text(result) for result in results] == [False, True, False]


def test_the_python_client_is_asked_in_mid_script(shared, enter, ran):
    enter(shared)
    with mcpgw.resolve("db", code=True, on_approve=lambda request: request.arguments["id"] == 1) as tools:
        assert tools["run_code"](code=ASKING % 1).text == '{"id":1}'
        assert "was rejected" in tools["run_code"].call({"code": ASKING % 2}).text
    assert ran() == ["ping", "delete", "log", "ping"]


def test_a_stateless_client_is_asked_in_the_result(shared, ran):
    headers = {"authorization": f"Bearer {shared.new_token('agent', '--profile', 'coder')}"}
    with Client(HttpLink(shared.status()["http"] + "/mcp", headers), "modern") as client:
        params = client.tool("run_code", code=ASKING % 3)
        asked = client.result("tools/call", params)
        assert asked["resultType"] == "input_required" and ran() == ["ping"]
        answers = {key: {"action": "accept", "content": {"approve": True}} for key in asked["inputRequests"]}
        result = client.result(
            "tools/call", params | {"requestState": asked["requestState"], "inputResponses": answers}
        )
        assert text(result) == '{"id":3}' and ran() == ["delete", "log"]
        client.check_received()


def test_a_remote_python_client(shared):
    remote = {"url": shared.status()["http"], "token": shared.new_token("remote")}
    with mcpgw.resolve("db", code=True, max_result_tokens=200, **remote) as tools:
        result = tools["run_code"](code='[await call("db#log", {"limit": 7})] * 200')
        handle = result.raw["_meta"]["mcpgw/held"]["handle"]
        assert tools["read_result"](handle=handle, path="sum([].limit)").text == "1400"


def test_a_search_gives_a_line_for_each_tool(wire):
    assert text(wire.call("search_tools", query="rows", limit=1)) == "m#typed: Answers with rows."
    assert text(wire.call("search_tools", query="zebra")).startswith("Nothing matched.")


def test_a_signature_has_the_output_schema_or_what_this_client_has_seen(shared, wire):
    def described(wire, tool):
        said = text(wire.call("describe_tool", name=f"m#{tool}"))
        ast.parse(said)
        return said

    assert '"result": NotRequired[dict[str, Any]],  # What to answer with.' in described(wire, "typed")
    assert '-> {"rows": list[int]}:' in described(wire, "typed")
    run(wire, mirrored(saying('{"owner": "pat", "by_mail": {"pat@example.com": 1.5}}')))
    assert '-> {"owner": str, "by_mail": dict[str, float]}:' in described(wire, "plain")
    assert "-> Any:" in described(shared.attached(code=True), "plain")


def test_types_from_schemas_and_values():
    node = {"properties": {"next": {"$ref": "#/$defs/node"}, "kind": {"enum": ["a", 1]}}, "required": ["kind"]}
    schema = {"type": ["array", "null"], "items": {"$ref": "#/$defs/node"}, "$defs": {"node": node}}
    assert python_type(schema) == 'list[{"next": NotRequired[Any], "kind": Literal["a", 1]}] | None'
    assert (
        python_type(shapes.of(b' [1, "a", [], {"user_1234": true}]')) == "list[int | str | list[Any] | dict[str, bool]]"
    )
    assert shapes.of(b"[1] and more") is None


def test_an_endless_script_is_stopped_and_holds_up_nobody(project):
    ledger = Ledger(project.folder)
    project.write({"db": ledger.table(call_timeout=60)}, gateway={"call_timeout": 3})
    wire, other = project.attached(code=True), project.attached(code=True)
    endless = wire.begin("run_code", code='await call("db#ping")\nwhile True: pass')
    eventually(ledger.new_calls)
    [worker] = workers_of(project)
    processes = [worker, *worker.children()]
    assert run(other, "1 + 1") == "2"
    said = text(wire.result_of(endless))
    assert "stopped after 3 s" in said and said.endswith("db#ping {} ran")
    eventually(lambda: not any(alive(each.pid) for each in processes))


@pytest.mark.parametrize("ending", ["abort", "cancel", "stop", "kill"])
def test_however_a_script_ends_no_process_is_left(project, ending):
    ledger = Ledger(project.folder)
    wire = project.write({"db": ledger.table()}).attached(code=True)
    endless = wire.begin("run_code", code='await call("db#ping")\nwhile True: pass')
    eventually(ledger.new_calls)
    [worker] = workers_of(project)
    processes = [worker, *worker.children()]
    if ending == "abort":
        os.kill(worker.pid, signal.SIGABRT)
        assert "process has ended" in text(wire.result_of(endless))
        assert run(wire, "1 + 1") == "2"
    elif ending == "cancel":
        wire.write(method="notifications/cancelled", params={"requestId": endless})
    elif ending == "stop":
        project.stop()
        assert "1. db#ping {}" in text(wire.result_of(endless))
    else:
        project.kill()
    eventually(lambda: not any(alive(each.pid) for each in processes))
