"""What belongs to one service's token, or to one user: its sessions and its open responses."""

import secrets
from collections import deque
from dataclasses import replace
from functools import partial

from gateway.listeners.http.head import SESSION_HEADER
from gateway.listeners.http.refusal import Busy, Refusal
from gateway.listeners.http.replay import ReplayBudget, ReplayBuffer
from gateway.listeners.http.request import Request
from gateway.listeners.http.resumption import CallStreams
from gateway.listeners.http.stream import Stream
from gateway.relay.caller import Caller, Rights
from gateway.relay.channel import Nowhere
from gateway.relay.relay import Relay
from gateway.relay.session import Session
from gateway.servers.context import Context
from registry.secrets.tokens import Token
from registry.users import User
from transports.protocol.failure import Failure
from transports.protocol.messages import Malformed, Message, encode, error_reply

MAX_SESSIONS = 2048  # for each token, so that one agent's leak does not lock the others out
MAX_OPEN_RESPONSES = 4096  # likewise
MAX_SESSION_NAME = 256
HELD_MESSAGES = 64
HELD_MESSAGE_BYTES = 2**16
_Place = tuple[str | None, str | None]  # the server that a request's path names, and its session name


class HttpSession:
    """A legacy client's session. As a channel, it takes what belongs to no request."""

    def __init__(self, relay: Relay, caller: Caller, budget: ReplayBudget) -> None:
        self.id = relay.id_prefix + secrets.token_urlsafe(24)
        self.server = caller.server  # that its path names
        self.grant: str | None = None  # the sign-in that used it last
        self.streams: set[Stream] = set()
        self.listeners: list[Stream] = []
        self.calls = CallStreams(ReplayBuffer(budget))
        self._idle_since: float | None = None
        self._held: deque[Message] = deque(maxlen=HELD_MESSAGES)
        self.inner = relay.open_session(caller, self)

    @property
    def header_line(self) -> bytes:
        return b"%b: %b\r\n" % (SESSION_HEADER, self.id.encode())

    @property
    def is_listening(self) -> bool:
        return any(not listener.is_over for listener in self.listeners)

    def send(self, message: Message) -> None:
        for listener in reversed(self.listeners):
            if not listener.is_over:
                listener.send(message)
                return
        # A client opens its GET stream only after the handshake, and may be between two of them.
        if len(encode(message)) <= HELD_MESSAGE_BYTES:
            self._held.append(message)

    def dropped(self) -> None:
        pass

    def could_not_read(self, error: Malformed) -> None:
        """If it was the client's answer to a server, that server must not wait for ever."""
        if error.is_reply and error.id is not None:
            self.inner.receive(error_reply(error.id, error.code, error.reason), self)

    def touch(self) -> None:
        self._idle_since = None

    def idle_seconds(self, now: float) -> float:
        if self.streams:
            return 0
        if self._idle_since is None:
            self._idle_since = now
        return now - self._idle_since

    def listen(self, stream: Stream) -> None:
        self.listeners = [*(each for each in self.listeners if not each.is_over), stream]
        while self._held:
            stream.send(self._held.popleft())


class Principal:
    def __init__(self, relay: Relay, token: Token | None, budget: ReplayBudget, user: Caller | None = None) -> None:
        self._budget = budget
        self.token = token
        self._relay = relay
        self._sessions: dict[str, HttpSession] = {}
        self._streams: dict[Stream, Session] = {}
        self._spare_sessions: dict[_Place, list[Session]] = {}  # until the next tick
        self._ended: Refusal | None = None
        self._ended_grants: dict[str | None, Refusal] = {}
        self._caller = user or Caller("http", Context("http", may_see_config=False))
        if token:
            self._caller = Caller.with_token(token)
        self.account = self._caller.account
        self._stateless_caller = replace(self._caller, is_stateless=True)

    @property
    def user(self) -> User | None:
        return self._caller.user

    @property
    def is_vacant(self) -> bool:
        return not (self._sessions or self._streams or self._spare_sessions)

    def rebind(self, caller: Caller) -> None:
        """A user's name, groups or memberships have changed. Their sessions go on."""
        if (caller.user, caller.profile) == (self._caller.user, self._caller.profile):
            return
        self._caller = caller
        self._stateless_caller = replace(caller, is_stateless=True)
        self._close_spare_sessions()
        for session in {*self._streams.values(), *(each.inner for each in self._sessions.values())}:
            if not session.is_closed:
                context = replace(session.caller.context, user=caller.user)
                session.rebind(replace(session.caller, context=context, profile=caller.profile))

    def open_grants(self) -> set[str]:
        return {stream.grant for stream in self._streams if stream.grant}

    def end_grant(self, grant: str, refusal: Refusal) -> None:
        """One sign-in of a user has ended. What it holds open is closed, and the user's other hosts go on."""
        self._ended_grants[grant] = refusal
        for session in list(self._sessions.values()):
            if session.grant == grant or any(stream.grant == grant for stream in session.streams):
                self.close_session(session, str(refusal))
        for stream, inner in list(self._streams.items()):
            if stream.grant == grant:
                _abandon(inner, str(refusal))

    def caller(self, request: Request, *, stateless: bool = False) -> Caller:
        self.require_alive()
        caller = self._stateless_caller if stateless else self._caller
        caller = caller.at_server(request.server)
        name = request.head.session_name()
        if not name:
            return caller
        if len(name) > MAX_SESSION_NAME:
            raise Refusal(400, f"The session's name is longer than {MAX_SESSION_NAME} characters.")
        return caller.in_session(name)

    def record_refusal(self, request: Request, message: Message, failure: Failure) -> None:
        """A call that is refused by its HTTP status counts in the call log like any other."""
        session = self._relay.open_session(self.caller(request, stateless=True), Nowhere())
        session.reject(Message("2.0", 0, message.method, message.params), failure, session.channel)
        session.close()

    def require_alive(self) -> None:
        """The token may have been revoked while the request's body was on its way."""
        if self._ended:
            raise self._ended.with_traceback(None)

    def open_session(self, request: Request, rights: Rights | None = None) -> HttpSession:
        if len(self._sessions) >= MAX_SESSIONS:
            text = f"This token has {MAX_SESSIONS} open sessions. End some with DELETE, or wait for idle_timeout."
            raise Busy(text)
        caller = self.caller(request)
        session = HttpSession(self._relay, replace(caller, rights=rights or caller.rights), self._budget)
        self._sessions[session.id] = session
        return session

    def session(self, session_id: str) -> HttpSession:
        session = self._sessions.get(session_id)
        if session is None:
            self.require_alive()  # its end has closed them all
            raise Refusal(404, "No such session: it has ended, or belongs to another token. Send `initialize` again.")
        session.touch()
        return session

    def close_session(self, session: HttpSession, reason: str) -> None:
        if self._sessions.pop(session.id, None):
            _abandon(session.inner, reason)
            for stream in session.streams:
                stream.end()
            session.calls.buffer.clear()

    def hold(self, stream: Stream, session: HttpSession) -> None:
        """Until it is done, a response gets keep-alives, keeps its session from expiring, and ends with the token."""
        self._admit(stream)
        self._streams[stream] = session.inner
        session.grant = stream.grant
        session.streams.add(stream)
        stream.response.when_done(partial(self._release, stream, session))

    def hold_stateless(self, stream: Stream, request: Request, *, is_tool_call: bool) -> Session:
        """The session of a request that has none. Tool calls take turns on one, which remembers their routes."""
        self.require_alive()
        self._admit(stream)
        key = request.server, request.head.session_name()
        spares = self._spare_sessions.get(key) if is_tool_call else None
        session = spares.pop() if spares else self._relay.open_session(self.caller(request, stateless=True), Nowhere())
        self._streams[stream] = session
        stream.response.when_done(partial(self._release_stateless, stream, key if is_tool_call else None))
        return session

    def tick(self, now: float, idle_timeout: float) -> None:
        self._close_spare_sessions()
        for stream in self._streams:
            stream.tick(now)
        for session in list(self._sessions.values()):
            session.calls.buffer.expire(now)
            if session.idle_seconds(now) >= idle_timeout:
                self.close_session(session, "The session expired.")

    def end(self, refusal: Refusal) -> None:
        self._ended = refusal
        for session in list(self._sessions.values()):
            self.close_session(session, str(refusal))
        for inner in self._streams.values():
            _abandon(inner, str(refusal))
        self._close_spare_sessions()

    def _admit(self, stream: Stream) -> None:
        if self._ended_grants and stream.grant in self._ended_grants:
            # It was revoked while the request's body was on its way.
            raise self._ended_grants[stream.grant].with_traceback(None)
        if len(self._streams) >= MAX_OPEN_RESPONSES:
            raise Busy(f"This token has {MAX_OPEN_RESPONSES} open requests. Wait for some to end.")

    def _release(self, stream: Stream, session: HttpSession) -> None:
        del self._streams[stream]
        session.streams.remove(stream)

    def _release_stateless(self, stream: Stream, key: _Place | None) -> None:
        session = self._streams.pop(stream)
        if key is None or session.requests or session.is_closed or self._ended:
            # That cancels the call, if the client has closed its response.
            session.close()
        else:
            self._spare_sessions.setdefault(key, []).append(session)

    def _close_spare_sessions(self) -> None:
        while self._spare_sessions:
            for session in self._spare_sessions.popitem()[1]:
                session.close()


def _abandon(session: Session, reason: str) -> None:
    session.abort(Failure("outcome_unknown", f"{reason} The request may have run."))
    session.close()
