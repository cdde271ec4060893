"""Python environments for packages that cannot share ours, such as those that pin `mcp<2`.

`constraints/NAME.in` says what an environment holds, and `constraints/NAME.txt` pins it (`scripts/pin NAME`).
"""

import functools
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]


@functools.cache
def python_of(name, *, with_client=False):
    """The interpreter of environment `name`, built on first use and kept in .envs/."""
    folder = ROOT / ".envs" / name
    python = folder / "bin/python"
    folder.parent.mkdir(exist_ok=True)
    pins = ROOT / "constraints" / f"{name}.txt"
    with FileLock(f"{folder}.lock"):
        if not python.exists():
            subprocess.run([find_uv_bin(), "venv", "-q", "-p", sys.executable, folder], check=True)
        client = ["-e", ROOT / "client"] if with_client else []
        subprocess.run([find_uv_bin(), "pip", "install", "-q", "-p", python, "-r", pins, *client], check=True)
    return str(python)
