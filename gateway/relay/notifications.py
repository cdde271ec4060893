"""What a session is told without having asked just then: changed lists, and updates to subscribed resources."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

from gateway import limits
from gateway.catalog.paging import CHANGES
from gateway.relay.request import Later, Request
from gateway.relay.subscriber import Subscriber
from gateway.relay.tasks.methods import require_extension
from gateway.servers.server import Server
from mcpgw.errors import RpcError
from transports.protocol import revisions
from transports.protocol.failure import Failure
from transports.protocol.messages import Fields, Json, read
from transports.protocol.tasks import spawn

if TYPE_CHECKING:
    from gateway.relay.session import Session

_FILTER_KEYS = {method: f"{kinds[0]}ListChanged" for method, kinds in CHANGES.items()}
_GATHER_SECONDS = 0.02  # changes to many servers become one notification
_ROUTING_SECONDS = 1  # for a subscription to find its server


class Notifications:
    # A legacy client can be sent anything at any time, once its handshake is done.
    is_open = False
    _subscribing_since = 0.0
    _own: Subscriber | None = None

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.subscribing: asyncio.Task[None] | None = None  # the latest change of subscriptions, while it is under way
        self._subscribers: dict[Subscriber, None] = {}
        self._changed: dict[str, None] = {}

    @property
    def is_listening(self) -> bool:
        return bool(self._subscribers)

    def open(self) -> None:
        self.is_open = True
        self._own_subscriber().follow_lists(CHANGES)

    def subscription_count(self) -> int:
        return sum(len(subscriber.uris) for subscriber in self._subscribers)

    def remove(self, subscriber: Subscriber) -> None:
        self._subscribers.pop(subscriber, None)

    def subscribe(self, request: Request) -> None:
        uri = request.text("uri")

        async def work() -> Fields:
            await self._own_subscriber().subscribe(uri)
            return {}

        self._in_order(request, work)

    def unsubscribe(self, request: Request) -> None:
        uri = request.text("uri")

        async def work() -> Fields:
            self._own_subscriber().unsubscribe(uri)
            return {}

        self._in_order(request, work)

    def listen(self, request: Request) -> None:
        if "taskIds" in (read(request.params, "notifications", Fields) or {}):
            require_extension(request)
        self._in_order(request, lambda: self._listen(request))

    def list_arrived(self) -> None:
        """A subscription may have been waiting for the same list, and can find its server only now."""
        self._subscribing_since = time.monotonic()

    async def wait_for_subscriptions(self, called: Callable[[], Collection[Server]]) -> None:
        """A call waits for an earlier subscription to its server, or the update that it causes could be missed."""
        subscribing = self.subscribing
        if subscribing is None:
            return
        left = self._subscribing_since + _ROUTING_SECONDS - time.monotonic()
        await asyncio.wait([subscribing], timeout=max(left, 0))
        followed = {slot.server for subscriber in self._subscribers for slot, _ in subscriber.uris.values()}
        if not followed.isdisjoint(called()):
            await asyncio.wait([subscribing])

    def server_lists_changed(self, server: Server, methods: Iterable[str]) -> None:
        if not self._session.scope.holds_whole(server):
            methods = [method for method in methods if CHANGES[method] == ("tools",)]
        self._lists_changed(methods)

    def warn(self, text: str) -> None:
        if self.is_open and revisions.is_logged("warning", self._session.log_level):
            params = {"level": "warning", "logger": "mcpgw", "data": text}
            self._own_subscriber().send("notifications/message", params)

    def reconfigure(self, *, lists_changed: bool) -> None:
        for subscriber in self._subscribers:
            subscriber.follow_config()
        if lists_changed and self._subscribers:
            self._lists_changed(CHANGES)

    def finish(self) -> None:
        """The daemon is stopping."""
        for subscriber in list(self._subscribers):
            subscriber.finish()

    def close(self) -> None:
        self.is_open = False
        for subscriber in list(self._subscribers):
            subscriber.cancel(None)

    def _own_subscriber(self) -> Subscriber:
        if self._own is None:
            self._own = Subscriber(self._session, ())
            self._subscribers[self._own] = None
        return self._own

    def _in_order(self, request: Request, work: Callable[[], Later]) -> None:
        before = self.subscribing

        async def in_turn() -> Fields | None:
            if before:
                await asyncio.wait([before])
            return await work()

        self.subscribing = request.run(in_turn())
        self.subscribing.add_done_callback(self._subscribed)
        self._subscribing_since = time.monotonic()

    def _subscribed(self, task: asyncio.Task[None]) -> None:
        if self.subscribing is task:
            self.subscribing = None

    async def _listen(self, request: Request) -> None:
        lists, uris = _filter_of(request)
        subscriber = Subscriber(self._session, lists, request)
        self._subscribers[subscriber] = None
        try:
            for uri in uris[: limits.SUBSCRIPTIONS]:
                # The acknowledgement leaves it out.
                with contextlib.suppress(RpcError, Failure):
                    await subscriber.subscribe(uri)
        except BaseException:
            subscriber.cancel(None)
            raise
        request.hand_to(subscriber)
        agreed: Json = {_FILTER_KEYS[method]: True for method in lists}
        if subscriber.uris:
            agreed["resourceSubscriptions"] = list(subscriber.uris)
        subscriber.acknowledge(agreed)

    def _lists_changed(self, methods: Iterable[str]) -> None:
        if not self._changed:
            spawn(self._tell_of_lists())
        self._changed.update(dict.fromkeys(methods))

    async def _tell_of_lists(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        changed, self._changed = self._changed, {}
        for subscriber in list(self._subscribers):
            for method in changed.keys() & subscriber.lists:
                subscriber.send(method)


def _filter_of(request: Request) -> tuple[list[str], list[str]]:
    """The lists and the resources that a listen asks for."""
    wanted = read(request.params, "notifications", Json)
    uris = (wanted or {}).get("resourceSubscriptions") or []
    if wanted is None or not isinstance(uris, list) or not all(isinstance(uri, str) for uri in uris):
        raise RpcError(revisions.INVALID_PARAMS, "`subscriptions/listen` needs `notifications`, a filter.")
    return [method for method, key in _FILTER_KEYS.items() if wanted.get(key) is True], uris
