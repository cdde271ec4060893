"""The files that a local server runs from, and whether they have changed."""

import functools
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, product
from pathlib import Path
from typing import NamedTuple

from transports.stdio.process import find_program

# A file among the arguments that is none of these is data, such as a database, and may change with every call.
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".sh", ".rb", ".php", ".pl", ".lua", ".go", ".r")
_ARCHIVES = (".jar", ".dll", ".pyz", ".wasm")
_SHELL_COMMAND_FLAG = re.compile(r"-[eilux]*c")
_SHELL_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'";&|()]+)""")
_FOUND_SECONDS = 1
_MOST_REMEMBERED = 4096
_MOST_MODULES = 200  # of one package; they are looked at on each listing


class OnDisk(NamedTuple):
    """Digests, both empty for a remote server and for a program that cannot be found."""

    program: str = ""  # of its path
    stamp: str = ""  # of the sizes and times of the program and its scripts


class Launch(NamedTuple):
    """All that decides which files a server runs from."""

    document: str | None = None  # an OpenAPI server's
    command: str | None = None
    args: tuple[str, ...] = ()
    cwd: str = ""
    path: str | None = None  # None for the daemon's


class Programs:
    """Finds programs. A hit is remembered for a moment, since thousands of servers may name the same one."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str, str], str] = {}
        self._since = 0.0

    def find(self, program: str, cwd: str, path: str) -> str | None:
        now = time.monotonic()
        if now - self._since > _FOUND_SECONDS:
            self._found.clear()
            self._since = now
        key = program, cwd, path
        if key not in self._found and (found := find_program(*key)):
            self._found[key] = found
        return self._found.get(key)


class Look:
    """One look at the disk, for any number of servers. What they have in common is read once."""

    def __init__(self) -> None:
        self.seen: dict[Launch, OnDisk] = {}
        self._versions: dict[str, tuple[int, ...]] = {}

    def at(self, launch: Launch, program: str | None) -> OnDisk:
        found = OnDisk()
        if program is not None:
            paths = (program, *scripts(launch.args, launch.cwd))
            found = _digested(paths, tuple(map(self._version, paths)))
        self.seen[launch] = found
        return found

    def _version(self, path: str) -> tuple[int, ...]:
        if path not in self._versions:
            self._versions[path] = _version(path)
        return self._versions[path]


@functools.lru_cache(maxsize=_MOST_REMEMBERED)
def _digested(paths: tuple[str, ...], versions: tuple[tuple[int, ...], ...]) -> OnDisk:
    return OnDisk(digest(paths[0]), digest(ascii(list(zip(paths, versions, strict=True)))))


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def scripts(args: Sequence[str], cwd: str) -> Iterator[str]:
    # `uv run --directory DIR server.py` looks in DIR.
    folders = [cwd]
    for before, argument in pairwise(["", *_words(args)]):
        # As in `--require=hook.js` and `server.py:app`.
        name = argument.rpartition("=")[2].partition(":")[0]
        if not name or name.startswith("-"):
            continue
        if before == "-m" or ":" in argument:
            yield from _python_module(name, folders)
        for path in [os.path.join(folder, name) for folder in folders]:
            mode = _mode(path)
            if stat.S_ISDIR(mode):
                folders.append(path)
            elif stat.S_ISREG(mode) and _is_code(name, mode):
                yield path


def _words(args: Sequence[str]) -> Iterator[str]:
    """The arguments, with the command of `sh -c "cd ~/shop && python server.py"` taken apart."""
    for before, argument in pairwise(["", *args]):
        yield argument
        if _SHELL_COMMAND_FLAG.fullmatch(before):
            yield from (os.path.expanduser("".join(word)) for word in _SHELL_WORD.findall(argument))


def _python_module(name: str, folders: Sequence[str]) -> Iterator[str]:
    """The files of `-m NAME` or `NAME:object`, if its author keeps them in the server's folder."""
    parts = name.split(".")
    if not all(part.isidentifier() for part in parts):
        return
    for folder, layout in product(folders, ("", "src")):
        top = Path(folder, layout, parts[0])
        if os.path.isdir(top):
            yield from sorted(map(str, islice(top.rglob("*.py"), _MOST_MODULES)))
        elif os.path.isfile(f"{top}.py"):
            yield f"{top}.py"


def _is_code(name: str, mode: int) -> bool:
    suffix = os.path.splitext(name)[1].lower()
    return suffix in _SCRIPTS or suffix in _ARCHIVES or (not suffix and bool(mode & stat.S_IXUSR))


def _mode(path: str) -> int:
    try:
        return os.stat(path).st_mode
    except (OSError, ValueError):
        return 0


def _version(path: str) -> tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_size, found.st_mtime_ns, found.st_ino
