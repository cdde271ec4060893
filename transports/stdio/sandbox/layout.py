"""All that a sandbox shows. Everything stands at its own path, and of two mounts the deeper one counts."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from transports.protocol.failure import Failure
from transports.stdio.sandbox.paths import follow, is_within

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys/devices/system/cpu"),
    *("/nix/store", "/gnu/store", "/run/current-system/sw", "/home/linuxbrew/.linuxbrew"),
)
_KERNELS = (Path("/proc"), Path("/dev"))
_TEMP = Path("/tmp")
_HOME_ELSEWHERE = Path("/sandbox/home")


class Kind(Enum):
    READ = auto()
    WRITE = auto()
    PRIVATE = auto()  # the server's own, from the folder that it keeps
    EMPTY = auto()  # and read-only, but for what is mounted in it


@dataclass(frozen=True)
class Confinement:
    read: Sequence[str]  # as the user wrote them
    write: Sequence[str]
    scripts: Sequence[Path]
    home: Path  # the user's
    kept: Path  # holds the server's own home and temp folder
    hidden: Sequence[Path]  # never shown, and never to be created by the server
    listable: Path  # the one folder among those under which a path may be listed


class Layout:
    """Reads the disk. Raises Failure for a path that cannot be shown."""

    def __init__(self, confinement: Confinement, cwd: Path, program: Iterable[Path], emptied: Iterable[Path]) -> None:
        self.mounts: dict[Path, Kind] = {}
        self.links: dict[Path, str] = {}
        self.private: dict[Path, Path] = {}  # where each of the server's own folders is kept
        self.fixed: list[Path] = []  # the folders that are shown entry by entry
        self._confinement = confinement
        self._hidden = [follow(path) for path in confinement.hidden]
        self.cwd = self._reach(cwd)
        self.home = self._reach(confinement.home)
        self._show_listed()
        self._show_private()
        self._show_read_only([path for path in map(Path, _SYSTEM) if os.path.exists(path)])
        self._show_read_only(program)
        self.mounts |= {folder: Kind.EMPTY for folder in emptied if self.kind_at(folder) is Kind.READ}
        self._hide()
        self._pin()

    def kind_at(self, path: Path) -> Kind | None:
        return next((self.mounts[each] for each in (path, *path.parents) if each in self.mounts), None)

    def shows(self, path: Path) -> bool:
        """Whether this path leads to the same file inside as outside."""
        real, links = follow(path)
        return self._is_shown(real) and all(self._is_shown(link) or link in self.links for link in links)

    def hides(self, path: Path) -> bool:
        real = follow(path).real
        return any(is_within(real, hidden.real) for hidden in self._hidden)

    def _reach(self, path: Path) -> Path:
        real, links = follow(path)
        self.links |= links
        return real

    def _show_listed(self) -> None:
        confinement = self._confinement
        for kind, texts in ((Kind.READ, confinement.read), (Kind.WRITE, confinement.write)):
            self.mounts |= {self._listed(text): kind for text in texts}
        for text in (*confinement.read, *confinement.write):
            for link in follow(self._path_of(text)).links:
                if self.kind_at(link.parent) is Kind.WRITE:
                    raise _cannot_list(text, f"leads through {link}, a link that it could change. List the target")

    def _path_of(self, text: str) -> Path:
        return self.cwd / os.path.expanduser(text)

    def _listed(self, text: str) -> Path:
        real = self._reach(self._path_of(text))
        if not os.path.exists(real):
            raise _cannot_list(text, "does not exist. Create it, or take it out")
        if real == real.parent or any(is_within(real, folder) for folder in _KERNELS):
            raise _cannot_list(text, "would show it other processes or devices. List the folders that it needs")
        if self.hides(real) and follow(self._confinement.listable).real not in real.parents:
            raise _cannot_list(text, "is the gateway's or the session's own. Take it out")
        if is_within(self.home, real) and not text.startswith(("/", "~")):
            raise _cannot_list(text, "here takes in your whole home folder. Run it from a project's folder")
        return real

    def _show_private(self) -> None:
        if self.kind_at(self.home) or self.home in (Path("/"), _TEMP):
            self.home = _HOME_ELSEWHERE
        if _TEMP not in self.mounts:
            self.private[_TEMP] = self._confinement.kept / "tmp"
        self.private[self.home] = self._confinement.kept / "home"
        self.mounts |= dict.fromkeys(self.private, Kind.PRIVATE)

    def _show_read_only(self, paths: Iterable[Path]) -> None:
        hidden = {each.real for each in self._hidden}
        for real in sorted(set(map(self._reach, paths)) - hidden):
            if real not in self.mounts and self.kind_at(real) is not Kind.READ:
                self.mounts[real] = Kind.READ

    def _hide(self) -> None:
        names: dict[Path, set[str]] = {}
        for real, links in self._hidden:
            changeable = [link for link in links if self.kind_at(link.parent) is Kind.WRITE]
            for path in (*changeable, _first_missing(real)):
                if path != real or not os.path.isdir(path):
                    names.setdefault(path.parent, set()).add(path.name)
                elif self._is_shown(path):
                    self.mounts[path] = Kind.EMPTY
        for folder in sorted(names):
            if self._is_shown(folder):
                self._show_without(folder, names[folder])

    def _is_shown(self, path: Path) -> bool:
        return self.kind_at(path) in (Kind.READ, Kind.WRITE)

    def _show_without(self, folder: Path, names: set[str]) -> None:
        """A mount over the file itself would not do: it is gone once an editor has saved that file by a rename."""
        kind = self.kind_at(folder) or Kind.READ
        self.mounts[folder] = Kind.EMPTY
        self.fixed.append(folder)
        # Editors' backups and swap files hold the same text.
        prefixes = tuple(start + name for name in names for start in ("", ".", "#"))
        with contextlib.suppress(PermissionError), os.scandir(folder) as entries:
            for entry in entries:
                path = Path(entry.path)
                if entry.name in names or (entry.name.startswith(prefixes) and not entry.is_dir()):
                    continue
                if entry.is_symlink():
                    self.links[path] = os.readlink(path)
                elif entry.is_dir():
                    self.mounts.setdefault(path, kind)
                elif entry.is_file():
                    # What it wrote would be lost if the file had been replaced meanwhile.
                    self.mounts.setdefault(path, Kind.READ)

    def _pin(self) -> None:
        """A mount cannot be renamed, but a plain folder above it can, and another be put in its place."""
        for path in list(self.mounts):
            for folder in path.parents:
                if (kind := self.kind_at(folder)) in (Kind.WRITE, Kind.PRIVATE):
                    self.mounts[folder] = kind


def _first_missing(path: Path) -> Path:
    """Or the path itself, if its folder exists."""
    return path if os.path.isdir(path.parent) else _first_missing(path.parent)


def _cannot_list(text: str, why: str) -> Failure:
    return Failure("unavailable", f"its `sandbox` lists {text}, which {why}")
