"""One request and its response, with the login and the redirects that may come between them."""

import asyncio
import zlib
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any

from transports.http.client.connection import Broken, Connection, Response
from transports.http.client.requests import Headers
from transports.http.client.site import Site
from transports.protocol.failure import Failure
from transports.protocol.framing import Events, feed_fairly
from transports.protocol.tasks import spawn_around

_MOST_REDIRECTS = 5
_MOST_CHALLENGES = 2
_LONGEST_ERROR_BODY = 65536
_REDIRECTS = (301, 302, 303, 307, 308)
# Any other redirect of a POST may come after the server has acted on it.
_REDIRECTS_UNREAD = (307, 308)
_COMPRESSED = (b"gzip", b"deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_INFLATED_BYTES = 2**18


class Exchange(ABC):
    """It ends with one call of `finished` or `failed`, unless it is cancelled. `finished` may raise a failure."""

    _step: asyncio.Task[None] | None = None
    _redirects = 0
    _challenges = 0

    def __init__(self, site: Site, method: str, target: str, headers: Headers, body: bytes = b"") -> None:
        self.site = site
        self.target = target
        self.headers = headers
        self.method = method
        self.events: Events | None = None  # takes the response, if that is an event stream
        self._body = body
        self._is_over = False
        self._connection: Connection | None = None
        self._response: Response | None = None
        self._inflater: zlib._Decompress | None = None
        self._authorization: str | None = None

    @abstractmethod
    def began(self, response: Response) -> None:
        """The head of a response has come that is no redirect."""

    @abstractmethod
    def finished(self, response: Response) -> None: ...

    @abstractmethod
    def failed(self, failure: Failure) -> None: ...

    def follows(self, response: Response) -> bool:
        """If not, this redirect is the response."""
        return True

    def paused(self) -> None:  # noqa: B027
        """All that has come is read, and the response is still open."""

    def start(self) -> None:
        """Raises Failure if the request cannot be written. It calls nothing back before it returns."""
        login = self.site.login
        if login is None or login.is_ready():
            request = self._request()
            if connection := self.site.pool.take():
                self._transmit(connection, request)
                return
        self.wait_for(self.start_patiently())

    async def start_patiently(self) -> None:
        site = self.site
        if site.login:
            await site.login.prepare()
        request = self._request()
        self._transmit(site.pool.take() or await site.pool.dial(site.connect_timeout), request)

    def wait_for(self, step: Coroutine[Any, Any, None]) -> None:
        self._step = spawn_around(self._guarded(step), step)

    def cancel(self) -> None:
        self._is_over = True
        self._hang_up()
        if self._step and self._step is not asyncio.current_task():
            self._step.cancel()

    def received(self, response: Response, data: bytes, is_last: bool) -> None:
        if is_last:
            self._connection = None
        try:
            if response is not self._response and not self._begin(response):
                return
            is_cut_short = not (self._inflate(response, data) if self._inflater else self._take(response, data))
            if self._is_over:
                return
            if is_last or is_cut_short:
                self._hang_up()
                self._end(response)
            else:
                self.paused()
        except Exception as error:
            self.broke(error)

    def broke(self, error: Exception) -> None:
        if not self._is_over:
            self.cancel()
            self.failed(self.site.failure_of(error))

    async def _guarded(self, step: Coroutine[Any, Any, None]) -> None:
        try:
            await step
        except Exception as error:
            self.broke(error)

    def _request(self) -> bytes:
        site = self.site
        if site.login:
            self._authorization = site.login.credentials()
        return site.requests.build(self.method, self.target, self.headers, self._authorization, self._body)

    def _transmit(self, connection: Connection, request: bytes) -> None:
        self._connection = connection
        connection.send(request, self)

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _begin(self, response: Response) -> bool:
        """False if it is a redirect."""
        self._response = response
        headers = response.headers
        if b"set-cookie" in headers:
            self.site.requests.keep_cookies(self.target, headers[b"set-cookie"])
        if response.status in _REDIRECTS and b"location" in headers and self.follows(response):
            self._follow(response)
            return False
        # It was not asked for, unless `headers` say otherwise, but some proxies compress whatever they are told.
        if b"content-encoding" in headers and headers[b"content-encoding"].lower() in _COMPRESSED:
            self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        self.began(response)
        return True

    def _follow(self, response: Response) -> None:
        self._hang_up()
        if self.method != "GET" and response.status not in _REDIRECTS_UNREAD:
            text = f"it answered HTTP {response.status}, a redirect that a POST may not follow. Check its `url`"
            raise Failure("outcome_unknown", text, status=response.status)
        site = self.site
        target = site.target_of(response.header(b"location") or "", self.target, "redirects to")
        self._redirects += 1
        if self._redirects >= _MOST_REDIRECTS:
            raise Failure("unavailable", "it redirects in a loop. Check its `url`")
        if self.target == site.target and self.method == "POST":  # where a GET goes says nothing of where calls go
            site.target = target
        self.target = target
        self.start()

    def _inflate(self, response: Response, data: bytes) -> bool:
        assert self._inflater
        try:
            while piece := self._inflater.decompress(data, _INFLATED_BYTES):
                if not self._take(response, piece) or self._is_over:
                    return False
                data = self._inflater.unconsumed_tail
        except zlib.error:
            raise Broken("its response cannot be decompressed") from None
        return self._take(response, b"")

    def _take(self, response: Response, data: bytes) -> bool:
        """False if the body is past its limit."""
        if self.events and response.is_event_stream:
            rest = feed_fairly(self.events.feed, data)
            if rest and self._connection:
                self._connection.rest(rest)
            return True
        if response.body is None:
            response.body = data
        elif isinstance(response.body, bytearray):
            response.body += data
        else:
            response.body = bytearray(response.body) + data
        if len(response.body) > (self.site.max_message_bytes if response.status < 300 else _LONGEST_ERROR_BODY):
            response.body = None
            return False
        return True

    def _end(self, response: Response) -> None:
        if self.site.login and response.status in (401, 403):
            self._inflater = None
            self.wait_for(self._answer_challenge(response))
        else:
            self._finish(response)

    def _finish(self, response: Response) -> None:
        self.finished(response)
        self._is_over = True

    async def _answer_challenge(self, response: Response) -> None:
        self._challenges += 1
        if await self.site.challenged(response, self._authorization, is_last=self._challenges > _MOST_CHALLENGES):
            self._redirects = 0
            await self.start_patiently()
        else:
            self._finish(response)
