"""One client of the daemon: its view, and a channel that is opened again whenever it has ended.

A request is sent at most once. If its channel ends before the reply, it fails with `outcome_unknown`.
"""

from __future__ import annotations

import contextlib
import os
import queue
import socket
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from mcpgw import approval, elicitation, launch, problems
from mcpgw._forking import in_each_child
from mcpgw._socket_channel import SocketChannel
from mcpgw.channel import Channel, Listener, Message, RequestHandler
from mcpgw.errors import McpgwError, NoDaemonError, RpcError
from mcpgw.link import APPROVAL, PING_SECONDS, SHOWN, STATEFUL, NoAnswerError, NotSent, failure, result_of
from mcpgw.link import gateway_code as gateway_code
from mcpgw.locations import Location
from mcpgw.results import Progress
from mcpgw.version import VERSION

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from mcpgw._cassette.cassette import Cassette
    from mcpgw._remote.address import Remote

ProgressHandler = Callable[[Progress], object]
REVISION = "2025-11-25"
_START = "mcpgw/start"
_METHOD_NOT_FOUND = -32601
_LEAST_PING_SECONDS = 1
_CHANNELS_TRIED = 2  # the first may have ended unnoticed
_KEEPS_CLOSING = "The daemon closed the connection, so nothing was sent. Try again."
_STOPPED_WHILE_CONNECTING = "The daemon stopped while connecting, so nothing was sent. Try again."
_clients: weakref.WeakSet[Client] = weakref.WeakSet()


@dataclass(frozen=True)
class Attachment:
    """All that a connection is made from, fixed at the first one so that a reconnect cannot change it."""

    location: Location | Remote
    params: Message = field(repr=False)  # of mcpgw/attach; a server object may hold a credential
    on_elicit: elicitation.ElicitationHandler | None = None
    on_approve: approval.ApprovalHandler | None = None
    starts: bool = False  # the servers that its refs name, ahead of their first calls
    variables: dict[str, str] | None = field(default=None, repr=False)  # for `${user:…}`
    cassette: Cassette | None = None
    surroundings: Message = field(default_factory=launch.surroundings, repr=False)

    def __reduce__(self) -> tuple[type[Attachment], tuple[object, ...]]:
        """A pickle may be written to a file, so it holds no variables. Its reader has its own."""
        withheld = None if self.variables is None else dict[str, str]()
        handlers = self.on_elicit, self.on_approve
        return Attachment, (self.location, self.params, *handlers, self.starts, withheld, self.cassette)

    def __deepcopy__(self, memo: dict[int, Any]) -> Attachment:
        """A copy acts for the same user."""
        return replace(self, surroundings=launch.surroundings())

    @classmethod
    def here(
        cls,
        location: Location | Remote,
        view: Message,
        on_elicit: elicitation.ElicitationHandler | None = None,
        on_approve: approval.ApprovalHandler | None = None,
        starts: bool = False,
        variables: dict[str, str] | None = None,
        cassette: Cassette | None = None,
    ) -> Attachment:
        """With this process's folder and PATH, by which a server that is given in code gets its name."""
        if isinstance(location, Location):
            view = {**view, "cwd": os.getcwd(), "path": os.environ.get("PATH", os.defpath)}
        return cls(location, view, on_elicit, on_approve, starts, variables, cassette)


class Client:
    def __init__(self, attachment: Attachment) -> None:
        self.attachment = attachment
        self.searches = False
        self._channel: Channel | None = None
        self.is_closed = False
        self.has_servers = False  # it has called or started some on this channel
        self._stateful: set[str] = set()  # the servers that would lose something with the daemon
        self._schemas: dict[str, Message] = {}  # by which its calls are built
        self._told: set[str] = set()  # those of them that this channel has been sent
        self._loop: AbstractEventLoop | None = None
        self._connecting = threading.RLock()
        _clients.add(self)

    def __reduce__(self) -> tuple[type[Client], tuple[Attachment]]:
        """A deep copy, or a pickle in another process, is a client of its own."""
        return Client, (self.attachment,)

    def __del__(self) -> None:
        self.release()

    def release(self) -> None:
        """Let the daemon stop this client's servers. A later request starts afresh."""
        channel, self._channel, self.has_servers = self._channel, None, False
        self._stateful = set()
        if channel:
            channel.close()

    def close(self, *, wait: bool = True) -> None:
        """`wait` is for a remote gateway to hear of it."""
        channel = self._channel
        self.is_closed = True
        self.release()
        if channel and wait:
            channel.wait_until_closed()

    def start(self) -> None:
        """For a copy, and after `release`. Any trouble is left for the first call to report."""
        if self.attachment.starts and not self.attachment.cassette:
            with contextlib.suppress(McpgwError):
                self.request(_START, {}, timeout=_LEAST_PING_SECONDS)

    def expect(self, ref: str, input_schema: Message) -> None:
        """A copy's connection, or one to a new daemon, was shown no list by which it could notice a changed tool."""
        self._schemas[ref] = input_schema

    def request(
        self, method: str, params: Message, on_progress: ProgressHandler | None = None, timeout: float | None = None
    ) -> Message:
        if (cassette := self.attachment.cassette) and not self.is_closed:
            send = partial(self.ask_daemon, method, params, on_progress, timeout)
            return cassette.request(self, method, params, send)
        return self.ask_daemon(method, params, on_progress, timeout)

    async def arequest(
        self, method: str, params: Message, on_progress: ProgressHandler | None = None, timeout: float | None = None
    ) -> Message:
        if (cassette := self.attachment.cassette) and not self.is_closed:
            send = partial(self._aask_daemon, method, params, on_progress, timeout)
            return await cassette.arequest(self, method, params, send)
        return await self._aask_daemon(method, params, on_progress, timeout)

    def ask_daemon(
        self, method: str, params: Message, on_progress: ProgressHandler | None = None, timeout: float | None = None
    ) -> Message:
        self._loop = None  # this call may be blocking it, so an async `on_elicit` must run elsewhere
        for _ in range(_CHANNELS_TRIED):
            with contextlib.suppress(NotSent):
                return self._exchange(self._connect(timeout), method, params, on_progress, timeout)
        raise NoDaemonError(_KEEPS_CLOSING)

    async def _aask_daemon(
        self, method: str, params: Message, on_progress: ProgressHandler | None, timeout: float | None
    ) -> Message:
        import asyncio

        self._loop = asyncio.get_running_loop()
        for _ in range(_CHANNELS_TRIED):
            channel = self._open_channel() or await asyncio.to_thread(self._connect, timeout)
            with contextlib.suppress(NotSent):
                return await self._aexchange(channel, method, params, on_progress, timeout)
        raise NoDaemonError(_KEEPS_CLOSING)

    def _exchange(
        self,
        channel: Channel,
        method: str,
        params: Message,
        on_progress: ProgressHandler | None = None,
        timeout: float | None = None,
    ) -> Message:
        inbox: queue.SimpleQueue[Message | Exception] = queue.SimpleQueue()
        request_id = self._send(channel, method, params, inbox.put, bool(on_progress))
        deadline = None if timeout is None else time.monotonic() + timeout
        try:
            while step := _progress(heard := inbox.get(timeout=deadline and max(deadline - time.monotonic(), 0))):
                if on_progress:
                    on_progress(step)
        except queue.Empty:
            raise _timed_out(timeout) from None
        finally:
            channel.cancel(request_id)
        return _result(heard)

    async def _aexchange(
        self, channel: Channel, method: str, params: Message, on_progress: ProgressHandler | None, timeout: float | None
    ) -> Message:
        import asyncio
        import inspect

        loop = asyncio.get_running_loop()
        inbox: asyncio.Queue[Message | Exception] = asyncio.Queue()

        def listener(heard: Message | Exception) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(inbox.put_nowait, heard)

        async def outcome() -> Message:
            while step := _progress(heard := await inbox.get()):
                if on_progress and inspect.isawaitable(handled := on_progress(step)):
                    await handled
            return _result(heard)

        request_id = self._send(channel, method, params, listener, bool(on_progress))
        try:
            return await asyncio.wait_for(outcome(), timeout)
        except asyncio.TimeoutError:
            raise _timed_out(timeout) from None
        finally:
            channel.cancel(request_id)

    def _send(self, channel: Channel, method: str, params: Message, listener: Listener, progress: bool) -> int:
        if method == "tools/call" and (ref := params["name"]) not in self._told and ref in self._schemas:
            channel.tell(method=SHOWN, params={"tools": {ref: self._schemas[ref]}})
            self._told.add(ref)
        request_id = channel.request(method, params, listener, progress=progress)
        self.has_servers |= method in ("tools/call", _START) or bool(params.get("start"))
        return request_id

    def _open_channel(self) -> Channel | None:
        channel = self._channel
        return channel if channel and channel.is_open else None

    def _connect(self, timeout: float | None = None) -> Channel:
        with self._connecting:
            channel = self._open_channel()
            if not channel and not self.is_closed:
                self._told = set()
                channel = self._channel = self._greet(timeout)
                self.has_servers = False
            if self.is_closed or not channel:
                self.release()
                raise McpgwError("These tools were closed. Resolve them again to use them.")
            return channel

    def _greet(self, timeout: float | None) -> Channel:
        location, view = self.attachment.location, self.attachment.params
        channel = _new_channel(self.attachment, partial(_answer, weakref.ref(self)), timeout)
        ask = partial(self._exchange, channel)
        capabilities: Message = {"elicitation": {"form": {}, "url": {}}} if self.attachment.on_elicit else {}
        identity = {"name": "mcpgw-python", "version": VERSION}
        try:
            ask("initialize", {"protocolVersion": REVISION, "capabilities": capabilities, "clientInfo": identity})
            channel.tell(method="notifications/initialized")
            if isinstance(location, Location):
                view = {**self.attachment.surroundings, **view}
                if notice := launch.upgrade_notice(location):
                    problems.warn(notice)
            if self.attachment.on_approve:
                view = {**view, "approves": True}
            if self.attachment.variables is not None:
                view = {**view, "variables": self.attachment.variables}
            attached = ask("mcpgw/attach", {**view, "lost": sorted(self._stateful)})
            self.searches = bool(attached.get("search") or view.get("search"))
        except BaseException as error:
            channel.close()
            is_lost = isinstance(error, RpcError) and gateway_code(error) == "outcome_unknown"
            if is_lost or isinstance(error, NotSent):
                raise NoDaemonError(_STOPPED_WHILE_CONNECTING) from None
            raise
        return channel


def _new_channel(attachment: Attachment, on_request: RequestHandler, timeout: float | None) -> Channel:
    location = attachment.location
    seconds = None if timeout is None else max(timeout, _LEAST_PING_SECONDS)
    if isinstance(location, Location):
        return SocketChannel(_answering_daemon(location, seconds or PING_SECONDS), on_request)
    from mcpgw._remote.channel import RemoteChannel

    return RemoteChannel(location, on_request, attachment.params.get("session"), seconds)


def _answering_daemon(location: Location, seconds: float) -> socket.socket:
    """The system accepts connections for a paused daemon too."""
    link = launch.link_over(launch.connect(location), location)
    try:
        link.ping(min(seconds, PING_SECONDS))
    except BaseException as error:
        link.close()
        if isinstance(error, NoDaemonError) and not isinstance(error, NoAnswerError):
            raise NoDaemonError(_STOPPED_WHILE_CONNECTING) from None
        raise
    return link.connection


def _answer(owner: weakref.ref[Client], channel: Channel, request: Message) -> None:
    """Reply to the daemon. The reader thread holds its client weakly, or no client could be collected."""
    client = owner()
    if request["method"] == STATEFUL:
        if client:
            client._stateful.add(request["params"]["server"])
    elif request["method"] == "ping":
        channel.tell(id=request["id"], result={})
    elif client and (ask := _asker(client.attachment, request["method"])):
        loop = client._loop

        def reply() -> None:
            channel.tell(id=request["id"], result=ask(request["params"], loop))

        threading.Thread(target=reply, name="mcpgw-elicitation", daemon=True).start()
    else:
        channel.tell(id=request["id"], error={"code": _METHOD_NOT_FOUND, "message": "Method not found"})


def _asker(attachment: Attachment, method: str) -> Callable[[Message, AbstractEventLoop | None], Message] | None:
    if method == "elicitation/create" and attachment.on_elicit:
        return partial(elicitation.ask, attachment.on_elicit)
    if method == APPROVAL and attachment.on_approve:
        return partial(approval.ask, attachment.on_approve)
    return None


def _progress(heard: Message | Exception) -> Progress | None:
    if isinstance(heard, Exception) or "method" not in heard:
        return None
    params = heard["params"]
    return Progress(params.get("progress", 0), params.get("total"), params.get("message"))


def _result(reply: Message | Exception) -> Message:
    if isinstance(reply, Exception):
        raise reply
    return result_of(reply)


def _timed_out(seconds: float | None) -> RpcError:
    return failure("timeout", f"No reply came within {seconds} s, so the call was cancelled. It may have run.")


def _start_afresh() -> None:
    for client in _clients:
        client._channel, client.has_servers, client._loop = None, False, None
        client._stateful = set()
        client._connecting = threading.RLock()  # a thread that no longer exists may hold the old one


in_each_child(_start_afresh)
