import json
import os
import shutil
import signal
import subprocess

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.project import eventually, scripted
from tests.support.wire import text

TABLES = {"http": {"port": 0}, "profiles": {"nothing": {"mcps": ["*#*", "!*#*"]}, "narrow": {"mcps": ["*", "!unused"]}}}


@pytest.fixture
def scrape(project):
    project.write({"s": scripted(), "unused": scripted()}, **TABLES).start()
    token = project.run("token", "create", "scraper", "--profile", "nothing").stdout.strip()
    with httpx2.Client(base_url=project.status()["http"], trust_env=False) as client:
        assert client.get("/metrics").status_code == 401
        yield lambda: client.get("/metrics", headers={"authorization": f"Bearer {token}"}).raise_for_status().text


def samples(page):
    families = text_string_to_metric_families(page)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def crash_and_recover(project):
    wire = project.wire()
    pid = json.loads(text(wire.call("s#echo")))["pid"]
    os.kill(pid, signal.SIGSTOP)
    doomed = wire.send("tools/call", {"name": "s#echo"})
    wire.result("ping")
    os.kill(pid, signal.SIGKILL)
    assert wire.reply(doomed)["result"]["isError"]
    assert not wire.call("s#echo").get("isError")


def test_calls_errors_latency_instances_and_restarts(project, scrape):
    crash_and_recover(project)
    eventually(lambda: samples(scrape())["mcpgw_instances", "s"] == 1)
    found = samples(scrape())
    assert (found["mcpgw_calls_total", "s"], found["mcpgw_calls_total", "unused"]) == (3, 0)
    assert found["mcpgw_call_errors_total", "outcome_unknown", "s"] == 1
    assert found["mcpgw_call_duration_seconds_bucket", "60.0", "s"] == found["mcpgw_call_duration_seconds_count", "s"]
    assert found["mcpgw_call_duration_seconds_bucket", "0.001", "s"] < 3  # two of them waited for a start
    assert found["mcpgw_call_duration_seconds_sum", "s"] > 0
    assert found["mcpgw_restarts_total", "s"] == 1


def test_promtool_accepts_them(project, scrape):
    if not (shutil.which("promtool") or os.environ.get("CI")):
        pytest.skip("needs promtool, from Debian's prometheus")
    crash_and_recover(project)
    checked = subprocess.run(["promtool", "check", "metrics"], input=scrape(), capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_labels_come_from_the_config_alone(project, scrape):
    wire = project.wire()
    wire.call("s#echo")
    for name in "abc":
        wire.call(wire.result("mcpgw/resolve", {"mcps": [scripted(name)]})["tools"][0]["ref"])
        wire.request("tools/call", {"name": f"{name}#nothing"})
    project.write({"unused": scripted()}, **TABLES).run("reload")
    calls = {key[1]: value for key, value in samples(scrape()).items() if key[0] == "mcpgw_calls_total"}
    assert calls == {"unused": 0, "(unconfigured)": 3}


def test_a_token_sees_only_the_servers_of_its_profile(project, scrape):
    token = project.run("token", "create", "agent", "--profile", "narrow").stdout.strip()
    page = httpx2.get(
        f"{project.status()['http']}/metrics", headers={"authorization": f"Bearer {token}"}, trust_env=False
    )
    assert ('server="s"' in page.text, "unused" in page.text, "unused" in scrape()) == (True, False, True)
    scraper = project.wire()
    scraper.result("mcpgw/attach", {"profile": "nothing"})
    assert scraper.names() == []
