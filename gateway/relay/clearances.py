"""Remembers that a call to a tool was routed and passed its checks, so that the next one need not repeat them."""

from typing import TYPE_CHECKING

from msgspec import Struct

from gateway.catalog.live import LiveList
from gateway.relay.preflight import level_to_set
from gateway.relay.request import Request
from gateway.relay.route import Route
from gateway.servers.server import Server
from registry.tools.listing import Tool
from registry.tools.offer import Entry, Offer
from transports.protocol.client_info import ClientInfo

if TYPE_CHECKING:
    from gateway.relay.call import Call

_MOST_REMEMBERED = 256


class Clearance(Struct):
    server: Server
    route: Route
    tool: Tool  # as its instance lists it
    live: LiveList
    # All else that the outcome depended on.
    entry: Entry | None
    client_info: ClientInfo
    generation: int
    listed: Offer | None  # what its rules judge by, if it has any. They judge each call anew


class Clearances:
    def __init__(self) -> None:
        self._by_name: dict[str, Clearance] = {}

    def remember(self, name: str, call: "Call", live: LiveList, tool: Tool) -> None:
        route = call.route
        if route is None or live.tools is None:
            return
        if len(self._by_name) >= _MOST_REMEMBERED:
            self.clear()
        generation = call.session.scope.generation
        listed = live.tools.offer(call.server.policy, call.session.caller.profile) if route.rules else None
        clearance = Clearance(call.server, route, tool, live, live.tools, call.client_info, generation, listed)
        self._by_name[name] = clearance

    def find(self, name: str, request: Request) -> Clearance | None:
        clearance = self._by_name.get(name)
        if clearance is None:
            return None
        session, live = request.session, clearance.live
        if clearance.generation != session.scope.generation or clearance.client_info is not request.client_info:
            return None
        if live.instance.slot.instance is not live.instance or live.tools is not clearance.entry:
            return None
        if session.notifications.subscribing or (clearance.listed and live.tools_fetch):
            return None
        if "requestState" in request.params or "task" in request.params:
            return None
        return None if request.log_level and level_to_set(request, live.instance) else clearance

    def listed_tool(self, name: str, generation: int) -> Tool | None:
        clearance = self._by_name.get(name)
        if clearance and clearance.generation == generation and clearance.live.tools is clearance.entry:
            return clearance.tool
        return None

    def clear(self) -> None:
        """When any list has changed, since a name may now mean another server's tool."""
        self._by_name.clear()
