import os
import shlex
import shutil

import pytest


def required(program):
    if not (found := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def put_program(path, *command):
    """A program at `path` that runs `command` with its own arguments added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return path
