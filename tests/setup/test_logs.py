import signal
import subprocess

from gateway import limits
from tests.setup.hostfiles import TOKEN, put
from tests.support.project import MCPGW, eventually, scripted


def talking(script, **keys):
    """A server that first runs `script` with its output on stderr."""
    server = scripted()
    return {
        "command": "sh",
        "args": ["-c", f'({script}) >&2; exec "$@"', "sh", server["command"], *server["args"]],
        **keys,
    }


def stamped(second, text):
    return f"2027-01-01T00:00:{second:02}.000+00:00 {text}\n"


def test_a_servers_stderr_shows_as_text_without_secrets_after_the_daemon_has_gone(project):
    project.env["KEY"] = TOKEN
    loud = talking(r'printf "\033]0;title\007[red]key is $KEY\n"', env={"KEY": "${env:KEY}"})
    project.write({"loud": loud, "other": talking("echo from the other")}).run("tools", "list")
    project.stop()

    own = project.run("logs", "loud").stdout
    assert r"\x1b]0;title\x07[red]key is ***" in own and "from the other" not in own
    everything = project.run("logs").stdout
    assert "[other] from the other" in everything and "[mcpgw] " in everything and TOKEN not in everything
    assert project.run("status", code=None).returncode == 3


def test_the_last_lines_span_a_rotation_in_order_of_time(project):
    logs = project.location.logs
    put(logs / "servers/a.log.1", stamped(1, "one") + stamped(3, "three"))
    put(logs / "servers/a.log", stamped(5, "five").encode() + b"no stamp \xff\n")
    put(logs / "mcpgw.log", stamped(2, "two") + "2027-01-01T01:00:04.000+01:00 four\n")
    lines = project.json("logs", "-n", 4)
    assert [(each["server"], each["text"]) for each in lines] == [
        *[("a", "three"), (None, "four")],
        *[("a", "five"), ("a", "no stamp \ufffd")],
    ]


def test_follow_gives_each_line_once_across_rotations_and_new_servers(project):
    log = put(project.location.logs / "servers/a.log", stamped(0, "old") + stamped(1, "start"))
    command = [MCPGW, "logs", "-f", "-n", "1"]
    with subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE, text=True) as following:
        try:
            assert following.stdout.readline() == stamped(1, "[a] start")
            for second in (2, 4, 6):
                with open(log, "a") as file:
                    file.write(stamped(second, "before"))
                log.replace(f"{log}.1")
                put(log, stamped(second + 1, "after"))
                assert following.stdout.readline() == stamped(second, "[a] before")
                assert following.stdout.readline() == stamped(second + 1, "[a] after")
            put(log.with_name("b.log"), stamped(9, "newcomer"))
            assert following.stdout.readline() == stamped(9, "[b] newcomer")
            following.send_signal(signal.SIGINT)
            assert following.wait() == 0
        finally:
            following.kill()


def test_a_full_log_is_rotated(project):
    log = project.location.logs / "servers/a.log"
    line = stamped(1, "x" * 993)
    put(log, line * (limits.LOG_BYTES // len(line)))
    project.write({"a": talking("seq 500")}).run("tools", "list")
    eventually(lambda: " 500\n" in log.read_text())
    assert all(path.stat().st_size <= limits.LOG_BYTES for path in log.parent.iterdir())
    texts = [each["text"] for each in project.json("logs", "a", "-n", 600)]
    assert texts[0] == "x" * 993 and [text for text in texts if text.isdigit()] == list(map(str, range(1, 501)))


def test_an_unknown_server_is_told_from_a_silent_one(project):
    project.write({"notes": scripted()})
    assert "Nothing has been logged" in project.run("logs", "notes").stderr
    assert "Did you mean `notes`" in project.run("logs", "ntoes", code=1).stderr
    assert project.run("logs", "../mcpgw", code=1).stdout == ""
