"""A server as a child process: one message a line on its stdin and stdout."""

import asyncio
import os
import shutil
import signal
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from msgspec import Raw

from mcpgw.launch import INSTANCE_VARIABLE
from transports.failure import Failure
from transports.framing import Lines, feed_fairly
from transports.messages import Data, Message, encode
from transports.reaper import GRACE_SECONDS, Reaper
from transports.tasks import spawn
from transports.transport import Environs, Receiver, Transport

# All that a child inherits: what programs need to run and to pass a company's proxy, and no other secret.
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
NETWORK_VARIABLES = (
    *(*PROXY_VARIABLES, "NO_PROXY", "no_proxy", "NODE_USE_ENV_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("PIP_CERT", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
)
_INHERITED = ("HOME", "LOGNAME", "USER", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE")
_CANCEL = "notifications/cancelled"  # always queued: there is at most one for each request already sent
_LONGEST_STDERR_LINE = 65536
_TAIL_LINES = 8
_TAIL_LINE_LENGTH = 400
_LAST_WORDS_SECONDS = 0.25  # for the pipes to empty after an exit, or the exit to follow the end of stdout


@dataclass(frozen=True)
class Command:
    program: str
    args: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    path: str


class Stdio(Transport, asyncio.SubprocessProtocol):
    kind = "stdio"

    def __init__(self, command: Command, environs: Environs, reaper: Reaper) -> None:
        self._command = command
        self._environs = environs
        self._reaper = reaper
        self._starting: asyncio.Task[Failure | None] | None = None
        self._process: asyncio.SubprocessTransport | None = None
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._stderr = Lines(_LONGEST_STDERR_LINE, self._said, self._said_too_much)
        self._resting: set[asyncio.ReadTransport] = set()
        self._gathered: list[bytes] = []
        self._gathered_bytes = 0
        self._is_busy = False  # the last write held several messages
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        self._finished = asyncio.Event()
        self._ending = False

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._stdout = Lines(self._environs.max_message_bytes, receiver.received, receiver.received_oversized)
        # Shielded, so that a cancel between the fork and our learning its pid cannot lose the child.
        self._starting = spawn(self._start())
        if failure := await asyncio.shield(self._starting):
            raise failure

    def send(self, message: Message, tool: Raw | None = None) -> None:
        stdin = self._stdin
        if self._ending or stdin.is_closing():
            if self.revision is None:
                return  # the handshake is about to hear of the exit, with its code and its last words
            raise Failure("unavailable", "it has just ended. Try again")
        unread = stdin.get_write_buffer_size() + self._gathered_bytes
        if unread > self._environs.max_message_bytes and message.method != _CANCEL:
            raise Failure("busy", "it is not reading the requests already sent to it. Try again later")
        data = encode(message)
        if not self._gathered:
            if not self._is_busy and self._receiver.is_idle():  # a lone call has no other to wait for
                stdin.writelines((data, b"\n"))
                return
            self._loop.call_soon(self._flush)  # a busy server gets one write for each turn of the loop
        self._gathered += data, b"\n"
        self._gathered_bytes += len(data)

    def _flush(self) -> None:
        gathered, self._gathered, self._gathered_bytes = self._gathered, [], 0
        self._is_busy = len(gathered) > 2
        if gathered and not self._stdin.is_closing():
            self._stdin.writelines(gathered)

    async def close(self) -> None:
        self._ending = True
        if self._starting:
            await self._starting
        if self._process is None:
            return
        self._flush()
        self._stdin.close()
        await _wait(self._exited, GRACE_SECONDS)
        await self._reaper.end(self._process.get_pid(), self._mark)
        await _wait(self._finished, _LAST_WORDS_SECONDS)
        if self._stdin.get_write_buffer_size():
            self._stdin.abort()
        self._process.close()

    async def _start(self) -> Failure | None:
        command, mask = self._command, self._environs.mask
        env = {name: os.environ[name] for name in (*_INHERITED, *NETWORK_VARIABLES) if name in os.environ}
        env |= {"PATH": command.path, **command.env}
        if not os.path.isdir(command.cwd):
            return Failure("unavailable", f"its folder {mask(command.cwd)} does not exist. Create it, or change `cwd`")
        is_path = os.sep in command.program
        try:
            program = shutil.which(
                os.path.join(command.cwd, command.program) if is_path else command.program, path=env["PATH"]
            )
            if program is None:
                return Failure("unavailable", _not_found(mask(command.program), None if is_path else env["PATH"]))
            self._mark = env[INSTANCE_VARIABLE] = self._reaper.new_mark()
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, program, *command.args, env=env, cwd=command.cwd, start_new_session=True
            )
        except (OSError, ValueError) as error:
            return Failure("unavailable", mask(f"`{command.program}` could not be run: {error}"))
        self._process, self.pid = process, process.get_pid()
        self._stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        self._reaper.started(self.pid)
        return None

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        rest = feed_fairly((self._stdout if fd == 1 else self._stderr).feed, data)
        if rest and self._process and not self._exited.is_set():
            pipe = cast(asyncio.ReadTransport, self._process.get_pipe_transport(fd))
            if not pipe.is_closing():
                pipe.pause_reading()
                self._resting.add(pipe)
                asyncio.get_running_loop().call_later(rest, self._read_on)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._stdout.flush()
        if fd != 2:
            self._begin_ending()

    def process_exited(self) -> None:
        self._exited.set()
        self._read_on()
        self._begin_ending()

    def connection_lost(self, exc: Exception | None) -> None:
        self._finished.set()

    def _read_on(self) -> None:
        while self._resting:
            if not (pipe := self._resting.pop()).is_closing():
                pipe.resume_reading()

    def _begin_ending(self) -> None:
        if not self._ending:
            self._ending = True
            spawn(self._report_end())

    async def _report_end(self) -> None:
        if self._starting:
            await self._starting
        await _wait(self._finished, _LAST_WORDS_SECONDS)
        self._stderr.flush()
        said = "".join(f"\n  {self._environs.mask(line)[:_TAIL_LINE_LENGTH]}" for line in self._tail)
        reason = _exit_reason(self._process.get_returncode() if self._process else None)
        self._receiver.connection_lost(
            Failure("outcome_unknown", f"{reason}. Its stderr ends:{said}" if said else reason)
        )

    def _said(self, line: Data) -> None:
        if text := line.decode(errors="replace").rstrip():
            self._environs.log(text)
            self._tail.append(text)

    def _said_too_much(self, ends: Data) -> None:
        # Not even its ends are shown: a secret cut in two would escape the mask.
        self._said(b"(a line of more than %d bytes, left out)" % _LONGEST_STDERR_LINE)


def _not_found(program: str, path: str | None) -> str:
    if " " in program:
        return f"`{program}` was not found. Put only the program in `command`, and its arguments in `args`"
    if path is None:
        return f"`{program}` does not exist or is not executable. Check `command`"
    return (
        f"`{program}` was not found on the PATH {path}. Install it, give its full path, "
        "or, for a server of the config, run `mcpgw reload` from a shell that finds it"
    )


def _exit_reason(code: int | None) -> str:
    if code is None:
        return "it closed its input or output"
    return f"it exited with code {code}" if code >= 0 else f"it was ended by signal {-code} ({signal.strsignal(-code)})"


async def _wait(event: asyncio.Event, seconds: float) -> None:
    try:
        await asyncio.wait_for(event.wait(), seconds)
    except TimeoutError:
        return
