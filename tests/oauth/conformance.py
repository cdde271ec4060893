"""Run the conformance suite's client scenarios. The suite brings the servers, and conformance_user.py the gateway."""

import json
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.conformance.run import REQUIRED, SUITE, required_scenarios
from tests.support.node import node

RUN_SUITE = ["--require", Path(__file__).with_name("listen_at_once.cjs"), SUITE / "dist/index.js"]
# Not required by the suite, but they test what the docs promise.
OPTIONAL = {
    "2025-03-26": ["auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"],
    "2026-07-28": ["auth/client-credentials-basic", "auth/client-credentials-jwt"],
}
AT_ONCE = 2  # left to itself the suite starts every scenario, and so a daemon for each, at the same time
SECONDS_EACH = 120


def complaint(revision, scenario):
    """None if it passes. The suite counts a warning, which marks a SHOULD, as a failure."""
    user = shlex.join([sys.executable, "-m", "tests.oauth.conformance_user"])
    with tempfile.TemporaryDirectory() as results:
        arguments = ["client", "--command", user, "--scenario", scenario, "--spec-version", revision, "--force"]
        arguments += ["--timeout", SECONDS_EACH * 1000, "--output-dir", results]
        done = subprocess.run(node(*RUN_SUITE, *arguments), capture_output=True, text=True)
        checks = [check for path in Path(results).rglob("checks.json") for check in json.loads(path.read_bytes())]
        said = "".join(path.read_text() for path in Path(results).rglob("stderr.txt"))
    # Where the suite lets the client fail, a crash of the test's own code must still not count as a refusal.
    if done.returncode == 0 and any(check["status"] == "SUCCESS" for check in checks) and "Traceback" not in said:
        return None
    bad = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
    lines = [f"{check['id']}: {check.get('errorMessage') or check['description']}" for check in bad]
    return "\n".join([*lines, said if checks else done.stderr[-2000:]])


def passes(revision, kind, scenarios):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        complaints = list(pool.map(lambda scenario: complaint(revision, scenario), scenarios))
    print(f"{revision}, {kind}: {complaints.count(None)} of {len(scenarios)}")
    for scenario, text in zip(scenarios, complaints, strict=True):
        if text is not None:
            print(f"  {scenario}:", *text.strip().splitlines(), sep="\n    ")
    sys.stdout.flush()
    return complaints.count(None) == len(scenarios)


def main(only):
    node()  # installs the suite
    runs = [(revision, "required", required_scenarios("client", revision)) for revision in REQUIRED["client"]]
    runs += [(revision, "optional", names) for revision, names in OPTIONAL.items()]
    if unknown := set(only) - {name for *_, names in runs for name in names}:
        sys.exit(f"No such scenario: {', '.join(sorted(unknown))}")
    chosen = [(revision, kind, [name for name in names if name in (only or names)]) for revision, kind, names in runs]
    outcomes = [passes(*run) for run in chosen if run[-1]]
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
