import sys

from tests.support.project import ROOT, Project, eventually, scripted


def test_each_server_is_shown_with_its_figures(project):
    # The shell stays, so most of the memory is its child's.
    wrapped = {"command": "sh", "args": ["-c", f"{sys.executable} -IS {ROOT}/tests/servers/scripted.py a b; exit"]}
    broken = {"command": "sh", "args": ["-c", r"printf 'no \033[2Jmodule\n' >&2; exit 3"]}
    wire = project.write({"up": wrapped, "broken": broken, "off": scripted(enabled=False)}).wire().initialize()
    assert wire.names() == ["up__a", "up__b"]
    wire.call("up#a"), wire.call("up#b")
    eventually(lambda: len(project.status("up")["instances"]) == 1)
    up, down, off = project.json("status")["servers"]
    assert [up[key] for key in ("state", "transport", "revision")] == ["running", "stdio", "2025-11-25"]
    assert [up[key] for key in ("tools", "calls", "errors")] == [2, 2, 0]
    assert 0 < up["latency_ms"]["p50"] <= up["latency_ms"]["p95"] and 0 <= up["catalog_age"] < 60
    assert up["instances"][0]["client"].startswith("test #") and up["memory_bytes"] > 5 * 2**20
    assert (down["state"], down["tools"], off["state"]) == ("down", None, "disabled")
    shown = project.run("status").stdout
    assert "up\trunning\tstdio\t2025-11-25\t2\t" in shown and "MiB" in shown
    assert "module" in shown and "\x1b" not in shown


def test_status_starts_no_daemon_and_names_the_others(project, home):
    with Project(home, "other") as other:
        other.write().start()
        assert str(other.config) in project.write().run("status", code=3).stderr
        assert project.start().json("status")["other_daemons"] == [{"config": str(other.config), "pid": other.pid}]
    assert project.json("status")["other_daemons"] == []
