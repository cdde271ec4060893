"""What both HTTP transports share: each message is a POST, whose failure is its request's."""

import asyncio
from abc import abstractmethod

from transports.http.client.connection import Response
from transports.http.client.exchange import Exchange
from transports.http.client.requests import Headers
from transports.http.client.site import Endpoint, Site
from transports.protocol.failure import Failure
from transports.protocol.messages import Id, Message, encode, request_id_of
from transports.protocol.transport import Transport, TransportOptions

FAREWELL_SECONDS = 2
_MOST_DELIVERIES = 8192  # notifications and replies on their way, each on a connection of its own


class Post(Exchange):
    """One message on its way."""

    def __init__(self, remote: "Remote", message: Message, target: str, headers: Headers) -> None:
        Exchange.__init__(self, remote.site, "POST", target, headers, encode(message))
        self.request_id = request_id_of(message)
        self.is_greeting = message.method == "initialize"
        self._remote = remote
        self._timer: asyncio.TimerHandle | None = None

    def limit(self, seconds: float) -> None:
        if self._timer is None:
            failure = Failure("outcome_unknown", f"it did not take the message within {seconds:g} s")
            self._timer = asyncio.get_running_loop().call_later(seconds, self.broke, failure)

    def began(self, response: Response) -> None:
        self._remote.post_began(self, response)

    def paused(self) -> None:
        # Reading on to the end after the reply keeps the connection for the next request.
        if self.request_id is not None and not self._remote.awaits(self.request_id):
            self.limit(FAREWELL_SECONDS)

    def finished(self, response: Response) -> None:
        self._remote.post_answered(self, response)
        self._leave()

    def failed(self, failure: Failure) -> None:
        self._remote.post_failed(self, failure)

    def cancel(self) -> None:
        super().cancel()
        self._leave()

    def _leave(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._remote.post_ended(self)


class Remote(Transport):
    def __init__(self, endpoint: Endpoint, options: TransportOptions) -> None:
        self.site = Site(endpoint, options)
        self._options = options
        self._requests: dict[Id, Post] = {}
        self._deliveries: dict[Post, asyncio.Future[None]] = {}

    def set_revision(self, revision: str) -> None:
        super().set_revision(revision)
        self.site.has_greeted = True

    async def settle(self) -> None:
        if self._deliveries:
            await asyncio.wait(list(self._deliveries.values()))

    def abandon(self, request_id: Id) -> bool:
        if post := self._requests.get(request_id):
            post.cancel()
        return False

    async def close(self) -> None:
        for post in (*self._requests.values(), *self._deliveries):
            post.cancel()

    def awaits(self, request_id: Id) -> bool:
        return self._receiver.awaits(request_id)

    def post_began(self, post: Post, response: Response) -> None:
        pass

    @abstractmethod
    def post_answered(self, post: Post, response: Response) -> None:
        """Its response has ended. Raises Failure if that is a refusal."""

    def post_failed(self, post: Post, failure: Failure) -> None:
        if post.request_id is None:
            self._options.log(f"mcpgw: a message was not delivered: {failure.message}")
        else:
            self._receiver.request_failed(post.request_id, failure)

    def post_ended(self, post: Post) -> None:
        if post.request_id is not None:
            self._requests.pop(post.request_id, None)
        elif delivered := self._deliveries.pop(post, None):
            delivered.set_result(None)

    def _admit(self, post: Post) -> None:
        """Raises Failure if it may not be sent now."""
        if post.request_id is not None:
            self.site.pause.check()
        elif len(self._deliveries) >= _MOST_DELIVERIES:
            raise Failure("busy", "it is not taking the messages already sent to it")

    def _track(self, post: Post) -> None:
        if post.request_id is not None:
            self._requests[post.request_id] = post
        else:
            self._deliveries[post] = asyncio.get_running_loop().create_future()
            # A request's deadline is its caller's. Nobody waits for any other message, so it needs one here.
            post.limit(self.site.connect_timeout)
