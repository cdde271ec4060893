"""Starts a server under bubblewrap. No path through here runs it without."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from mcpgw.launch import INSTANCE_VARIABLE
from transports.protocol.failure import Failure
from transports.protocol.transport import TransportOptions
from transports.stdio.process import Command, Stdio
from transports.stdio.reaper import Reaper
from transports.stdio.sandbox import ports
from transports.stdio.sandbox.certificates import Certificates
from transports.stdio.sandbox.layout import Confinement, Layout
from transports.stdio.sandbox.mounting import Mounting
from transports.stdio.sandbox.program import Program
from transports.stdio.sandbox.venvs import Venvs

# No `--new-session` or `--die-with-parent`: it has no terminal, and the reaper ends its group with time to clean up.
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL")
_NAMESPACE_WORDS = ("namespace", "uid map", "RTM_NEW", "mount proc")
_NAMESPACE_FIX = "It needs user namespaces, which a container, a sysctl or AppArmor may forbid"
_opener = ports.PortOpener()


class Egress(Protocol):
    """A sandbox's only way out."""

    @property
    def ports(self) -> Sequence[int]: ...

    def environment(self) -> dict[str, str]:
        """The server's variables, with those that name proxies pointing here."""

    async def serve(self, listener: socket.socket) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Sandbox:
    confinement: Confinement
    egress: Egress
    trusted_path: str  # to find bubblewrap on; the server's own may hold a folder that it can write


class Sandboxed(Stdio):
    def __init__(self, command: Command, options: TransportOptions, reaper: Reaper, sandbox: Sandbox) -> None:
        super().__init__(command, options, reaper)
        self._sandbox = sandbox
        self._trouble: str | None = None
        self._fixed: Sequence[Path] = ()

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            self._sandbox.egress.close()

    async def _launch(self, program: str, env: Mapping[str, str]) -> None:
        bubblewrap = _find_bubblewrap(self._sandbox.trusted_path)
        with contextlib.ExitStack() as stack:
            with Mounting() as mounting:
                told, telling = os.pipe()
                stack.callback(os.close, told)
                info = mounting.hand_over(telling)
                replies = stack.enter_context(_opener.ask(told, self._sandbox.egress.ports))
                # The server starts when this pipe closes.
                held, holding = os.pipe()
                stack.callback(os.close, holding)
                waiting = ("--info-fd", info, "--block-fd", mounting.hand_over(held))
                options = await asyncio.to_thread(self._bubblewraps_options, mounting, program, env[INSTANCE_VARIABLE])
                # Through a file, since the variables hold secrets and arguments show in the process list.
                in_file = mounting.hand_over(_file_of([*_ISOLATION, *waiting, *options]))
                argv = [bubblewrap, "--args", in_file, "--", _in_real_folder(program), *self._command.args]
                # A variable such as LD_PRELOAD would act on bubblewrap itself, outside the sandbox.
                await self._spawn(argv, {INSTANCE_VARIABLE: env[INSTANCE_VARIABLE]}, mounting.descriptors)
            await self._open_egress(replies)

    def _bubblewraps_options(self, mounting: Mounting, program: str, mark: str) -> list[str]:
        confinement = self._sandbox.confinement
        env = self._sandbox.egress.environment()
        cwd = Path(self._command.cwd)
        own = Program(cwd, env["PATH"], confinement.home.resolve()).files(Path(program), confinement.scripts)
        venvs = Venvs(own)
        layout = Layout(confinement, cwd, own, venvs.unfinished_installs())
        self._fixed = layout.fixed
        if venvs.lack_bytecode():
            env.setdefault("PYTHONPYCACHEPREFIX", str(layout.home / ".cache/pycache"))
        env |= {"HOME": str(layout.home), "TMPDIR": "/tmp", INSTANCE_VARIABLE: mark}
        certificates = Certificates(env, layout)
        options: list[str] = []
        for place, content in certificates.files.items():
            options += ("--file", mounting.hand_over(_file_holding(content)), str(place))
        options += mounting.options(layout)
        for name, value in (env | certificates.variables).items():
            options += ("--setenv", name, value)
        return options

    async def _open_egress(self, replies: socket.socket) -> None:
        try:
            for listener in await ports.receive(replies):
                await self._sandbox.egress.serve(listener)
        except OSError as error:
            self._trouble = str(error)
            # If bubblewrap has failed, it says why.
            await self._await_last_words()
            assert self.pid
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        for folder in self._fixed:
            self._options.log(
                f"mcpgw: {folder} holds a file of the gateway's, so the sandbox shows the files directly in it "
                "read-only, and adds or replaces none until the server starts again"
            )

    def _why_it_ended(self) -> str:
        last = self._tail[-1] if self._tail else ""
        trouble = self._options.mask(last).rstrip(".") if last.startswith("bwrap: ") else self._trouble
        if trouble is None:
            return super()._why_it_ended()
        fix = f". {_NAMESPACE_FIX}" if any(word in trouble for word in _NAMESPACE_WORDS) else ""
        return f"its sandbox could not be set up ({trouble}){fix}"


def _find_bubblewrap(path: str) -> str:
    if sys.platform != "linux":
        raise Failure("unavailable", "its `sandbox` needs Linux. To run it with all of your rights, remove that key")
    if found := shutil.which("bwrap", path=path):
        return found
    raise Failure("unavailable", "its `sandbox` needs `bwrap`, which was not found. Install the package bubblewrap")


def _in_real_folder(program: str) -> str:
    """Its own name stays, as a venv's Python goes by that."""
    folder, name = os.path.split(program)
    return os.path.join(os.path.realpath(folder), name)


def _file_of(words: Sequence[str]) -> int:
    if any("\0" in word for word in words):
        raise ValueError("embedded null byte")
    return _file_holding(b"".join(os.fsencode(word) + b"\0" for word in words))


def _file_holding(data: bytes) -> int:
    descriptor = os.memfd_create("sandbox")
    os.pwrite(descriptor, data, 0)
    return descriptor
