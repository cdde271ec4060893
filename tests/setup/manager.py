"""Stands in for `systemctl` or `launchctl`, since a test must not install a service on the machine that runs it.

    manager.py HOME ARGUMENT…

It notes each command in HOME/commands, and starts a service from its file, with only the environment given there.
"""

import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

home, words = Path(sys.argv[1]), [word for word in sys.argv[2:] if word != "--user"]
with open(home / "commands", "a") as commands:
    print(*words, file=commands)
if (home / f"refuse-{words[0]}").exists() or ("--user" in sys.argv and "XDG_RUNTIME_DIR" not in os.environ):
    sys.exit("Failed to connect to bus")

if words[0] == "start":
    lines = [line.partition("=") for line in (home / ".config/systemd/user" / words[1]).read_text().splitlines()]
    [command] = (shlex.split(value) for key, _, value in lines if key == "ExecStart")
    env = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
elif words[0] == "kickstart":
    agent = plistlib.loads((home / "Library/LaunchAgents" / f"{words[1].split('/')[-1]}.plist").read_bytes())
    command, env = agent["ProgramArguments"], agent["EnvironmentVariables"]
else:
    sys.exit()
quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
service = subprocess.Popen(command, env={"HOME": str(home), **env}, cwd="/", start_new_session=True, **quiet)
(home / "service.pid").write_text(str(service.pid))
