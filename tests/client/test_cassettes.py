import asyncio
import codecs
import json
import pickle
import sys

import pytest

import mcpgw
from mcpgw.client import Client
from tests.support.project import scripted
from tests.support.wire import PATIENCE

SECRET = "sk-9f8e7d6c5b4a3f2e"


@pytest.fixture
def cassette(tmp_path):
    return tmp_path / "new/cassette.json"


@pytest.fixture
def both(monkeypatch, tmp_path):
    """Records what `use` does, and does it again where no daemon can be found. Gives the two outcomes."""

    def run(use):
        with monkeypatch.context() as recording:
            recording.setenv("MCPGW_RECORD", "1")
            recorded = use()
        monkeypatch.setenv("PATH", "")
        for name in ("HOME", "MCPGW_CONFIG"):
            monkeypatch.setenv(name, str(tmp_path / "nowhere"))
        monkeypatch.chdir(tmp_path)
        return recorded, use()

    return run


def test_a_replay_gives_what_was_recorded(catalog, both, cassette):
    def use():
        with mcpgw.resolve(["notes", "legacy"], cassette=cassette) as tools:
            echo = tools["notes#echo"]
            return [
                [(tool.ref, tool.name, tool.definition) for tool in tools],
                echo(a=(1, 2), b="é\u2028").raw,
                asyncio.run(echo.acall({"a": None}, meta={"run": id(tools)})).raw,
                # Each of these has a process of its own, and so another result.
                [each["notes#echo"]().raw for each in (tools, tools.copy(), pickle.loads(pickle.dumps(tools)))],
                tools["legacy#refuse"].call({"error": {"code": -32000, "message": "No"}}).raw,
                tools.prompts(),
                tools.resources(),
            ]

    recorded, replayed = both(use)
    assert recorded == replayed == use()
    assert len(set(map(json.dumps, recorded[3]))) == 3


def test_search_and_a_bad_ref_are_replayed(catalog, both, cassette):
    def use():
        tools = mcpgw.resolve("notes", search=True, cassette=cassette)
        with pytest.raises(mcpgw.ResolveError, match="Did you mean `notes#echo`") as raised:
            mcpgw.resolve("notes#ecoh", cassette=cassette)
        return tools["search_tools"](query="delete").text, str(raised.value)

    recorded, replayed = both(use)
    assert recorded == replayed and "delete_note" in replayed[0]


def test_what_was_not_recorded_fails_with_the_nearest_that_was(catalog, both, cassette):
    def use():
        tools = mcpgw.resolve("notes", cassette=cassette)
        for city in ("Lisbon", "Tokyo", "Nairobi"):
            tools["echo"](city=city, exact=1)
        return tools

    tools = both(use)[1]
    assert tools["echo"](exact=1, city="Tokyo")
    for arguments in ({"city": "Tokio", "exact": 1}, {"city": "Tokyo", "exact": True}):
        with pytest.warns(mcpgw.McpgwWarning), pytest.raises(mcpgw.CassetteError, match=r'nearest.*\n.*"Tokyo"'):
            tools["echo"].call_for_model(arguments)
    with pytest.raises(mcpgw.CassetteError, match=r'"files".*\n.*\n.*"notes"'):
        mcpgw.resolve("files", cassette=cassette)


def test_secrets_and_paths_stay_out_of_the_file(own, both, cassette, monkeypatch):
    own.write({"notes": scripted(env={"SETTING": "${env:SETTING}"})})
    monkeypatch.setenv("SETTING", SECRET)
    inline = scripted(env={"API_KEY": SECRET[::-1]})

    def use():
        tools = mcpgw.resolve(["notes", inline], cassette=cassette)
        return [tool(header=f"Bearer {SECRET} and {SECRET[::-1]}.").text for tool in tools]

    recorded, replayed = both(use)
    assert all(SECRET in text for text in recorded) and len(recorded) == 2
    assert replayed == [text.replace(SECRET, "***").replace(SECRET[::-1], "***") for text in recorded]
    assert not any(text in cassette.read_text() for text in (SECRET, SECRET[::-1], sys.executable))


@pytest.mark.parametrize(
    ("recorded", "fitting", "other"),
    [
        ("a *** b", "a *** b", "a or b"),
        (f"***:{SECRET}", "***:a-stand-in", "other:a-stand-in"),
        (f"a*{SECRET}", "a*a-stand-in", "ab*"),
        ("Europe/Lisbon", "Europe/Lisbon", "Asia/Tokyo"),
    ],
)
def test_only_a_masked_secret_stands_for_any_text(own, both, cassette, monkeypatch, recorded, fitting, other):
    own.write({"notes": scripted(env={"SETTING": "${env:SETTING}"})})
    monkeypatch.setenv("SETTING", SECRET)
    monkeypatch.setenv("TZ", "Europe/Lisbon")

    def use():
        echo = mcpgw.resolve("notes", cassette=cassette)["echo"]
        echo(text=recorded)
        return echo

    echo = both(use)[1]
    assert echo(text=fitting) and SECRET not in cassette.read_text()
    with pytest.warns(mcpgw.McpgwWarning), pytest.raises(mcpgw.CassetteError, match="no recording"):
        echo(text=other)


def test_a_recording_does_not_wait_for_ever_for_its_masking(catalog, cassette, monkeypatch):
    send = Client._send

    def lose_masking(client, channel, method, *rest):
        return -1 if method == "mcpgw/mask" else send(client, channel, method, *rest)

    monkeypatch.setenv("MCPGW_RECORD", "1")
    echo = mcpgw.resolve("notes", cassette=cassette)["echo"]
    monkeypatch.setattr(Client, "_send", lose_masking)
    monkeypatch.setattr("mcpgw._cassette.recording._MASK_SECONDS", 0.05)
    with pytest.raises(mcpgw.CassetteError, match=r"was answered.*did not mask it"):
        echo()


def test_a_cassette_may_be_saved_by_an_editor_and_a_broken_one_says_why(catalog, both, cassette):
    def use():
        return mcpgw.resolve("notes", cassette=cassette)["echo"](a="é").text

    recorded, saved = both(use)[0], cassette.read_bytes()
    cassette.write_bytes(codecs.BOM_UTF8 + saved.replace(b"\n", b"\r\n"))
    assert use() == recorded
    broken = {"not valid JSON": saved[:-9], "Entry 1 of": saved.replace(b"method", b"m"), "not a cassette": b"{}"}
    for words, content in broken.items():
        cassette.write_bytes(content)
        with pytest.raises(mcpgw.CassetteError, match=words):
            use()
    cassette.unlink()
    with pytest.raises(mcpgw.CassetteError, match="MCPGW_RECORD=1"):
        use()


def test_another_file_is_not_overwritten(catalog, tmp_path, monkeypatch):
    other = tmp_path / "package.json"
    other.write_text("{}")
    monkeypatch.setenv("MCPGW_RECORD", "1")
    with pytest.raises(mcpgw.CassetteError, match="not overwritten"):
        mcpgw.resolve("notes", cassette=other)
    assert other.read_text() == "{}"


def test_a_new_client_records_more_calls_at_once_than_the_loop_has_threads(catalog, both, cassette):
    async def call_many(echo):
        results = await asyncio.wait_for(asyncio.gather(*(echo.acall({"n": n}) for n in range(40))), PATIENCE)
        return [result.raw for result in results]

    recorded, replayed = both(lambda: asyncio.run(call_many(mcpgw.resolve("notes", cassette=cassette).copy()["echo"])))
    assert recorded == replayed


@pytest.mark.anyio
async def test_cancelling_a_task_cancels_the_call_that_is_being_recorded(catalog, cassette, monkeypatch):
    monkeypatch.setenv("MCPGW_RECORD", "1")
    with mcpgw.resolve("legacy", cassette=cassette) as tools:
        call = asyncio.ensure_future(tools["hold"].acall({"mark": "it"}))
        await tools["journal"].acall({"after": "it held"})
        call.cancel()
        journal = await asyncio.wait_for(tools["journal"].acall({"after": "it cancelled"}), PATIENCE)
    assert "it cancelled" in journal.structured["events"]


def test_a_call_that_ran_is_not_said_to_be_unsent_when_its_recording_fails(catalog, cassette, monkeypatch):
    ask_daemon = Client.ask_daemon

    def stop_before_masking(client, method, *rest):
        if method == "mcpgw/mask":
            raise mcpgw.NoDaemonError("The daemon stopped while connecting, so nothing was sent. Try again.")
        return ask_daemon(client, method, *rest)

    monkeypatch.setenv("MCPGW_RECORD", "1")
    echo = mcpgw.resolve("notes", cassette=cassette)["echo"]
    monkeypatch.setattr(Client, "ask_daemon", stop_before_masking)
    with pytest.raises(mcpgw.CassetteError, match="was answered") as raised:
        echo()
    assert "nothing was sent" not in str(raised.value)


def test_servers_that_one_program_runs_are_replayed_in_any_order(catalog, both, cassette):
    def names(tool):
        with mcpgw.resolve([scripted(tool)], cassette=cassette) as tools:
            return [each.ref for each in tools]

    recorded, _ = both(lambda: [names("first"), names("second")])
    assert [names("second"), names("first")] == recorded[::-1] != recorded
    assert names("with other arguments") in recorded
