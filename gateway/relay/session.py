"""One connection's conversation with the gateway, whichever listener it came by."""

import itertools
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import UNSET

from gateway import limits
from gateway.pool.instance import Instance
from gateway.pool.slot import Slot
from gateway.relay import extensions, methods, routing
from gateway.relay.call import Call
from gateway.relay.caller import Caller
from gateway.relay.channel import Channel
from gateway.relay.clearances import Clearances
from gateway.relay.connecting import Links
from gateway.relay.introduction import ANONYMOUS
from gateway.relay.notifications import Notifications
from gateway.relay.request import Request
from gateway.relay.scope import Scope
from gateway.servers.server import Server
from gateway.servers.servers import Changes
from mcpgw.link import SHOWN, STATEFUL
from registry.tools import profile_names
from registry.tools.listing import Tool
from transports.protocol import revisions
from transports.protocol.client_info import ClientInfo
from transports.protocol.failure import Failure
from transports.protocol.messages import Fields, Id, Message, error_reply, notification, read, read_id, request_id_of
from transports.protocol.tasks import spawn

if TYPE_CHECKING:
    from gateway.relay.relay import Relay

# From the clock, so that a late answer to a daemon that has ended never fits a question of the next one.
_question_ids = itertools.count(time.time_ns() // 1000)

_NEEDS_SESSION = (
    "it keeps state for each client, and this request does not say which client it is. Give each agent a name, in the "
    "header `Mcpgw-Session: NAME` or as `?session=NAME` in the URL. If the server keeps no state, set `shared = true`"
)


class Session:
    def __init__(self, relay: "Relay", caller: Caller, channel: Channel) -> None:
        self.relay = relay
        self.caller = caller
        self.channel = channel  # for what belongs to no request
        self.client = relay.clients.join(self, caller)
        self.scope = Scope(relay.servers, relay.catalog, caller, self.client)
        self.notifications = Notifications(self)
        self.clearances = Clearances()
        self.client_info = ANONYMOUS  # of legacy requests
        self.revision: str | None = None  # once it is initialized
        self.log_level: str | None = None
        self.requests: dict[Id, Request] = {}
        self.is_closed = False
        self._questions: dict[Any, Callable[[Message], None]] = {}

    @cached_property
    def links(self) -> Links:
        return Links(self)

    def receive(self, message: Message, channel: Channel) -> None:
        request_id = message.id
        if self.is_closed:
            if message.method and request_id is not UNSET:
                channel.dropped()
        elif message.method is None:
            if on_answer := self._questions.pop(request_id, None):
                on_answer(message)
        elif request_id is UNSET:
            self._notified(message)
        elif request_id is None or request_id in self.requests:
            text = "A request needs an id that no other request in flight has."
            channel.send(error_reply(request_id, revisions.INVALID_REQUEST, text))
        else:
            request = self.requests[request_id] = Request(self, request_id, message, channel)
            try:
                request.open_envelope(must_be_modern=self.caller.is_stateless or message.method == "server/discover")
                if request.client_info is not self.scope.client_info:
                    self._set_client_info(request.client_info)
                if len(self.requests) > limits.REQUESTS_IN_FLIGHT:
                    raise Failure("busy", f"{limits.REQUESTS_IN_FLIGHT} requests are in flight. Wait for one to end.")
                methods.handle(request)
            except Exception as error:
                methods.refuse(request, error)

    def reject(self, message: Message, failure: Failure, channel: Channel) -> bool:
        """Answer a request that its listener would not take, and record it if it is a call. False if it has no id."""
        request_id = request_id_of(message)
        if request_id is None or request_id in self.requests:
            return False
        request = self.requests[request_id] = Request(self, request_id, message, channel)
        request.assume(self.scope.client_info)
        methods.refuse(request, failure)
        return True

    def remove_request(self, request: Request) -> bool:
        """False if it had ended before."""
        if self.requests.get(request.id) is not request:
            return False
        del self.requests[request.id]
        return True

    def abort(self, failure: Failure) -> None:
        """The gateway gives up on every request. The client may still be waiting, so each gets a named error."""
        for request in list(self.requests.values()):
            work = request.work
            if isinstance(work, Call):
                work.abort(failure)
                continue
            request.refuse(failure)
            if work:
                work.cancel(failure.message)

    def close(self) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        for request in list(self.requests.values()):
            request.cancel("the client has left")
        while self._questions:
            question_id, on_answer = self._questions.popitem()
            on_answer(error_reply(question_id, revisions.INTERNAL_ERROR, "The client has left."))
        self.notifications.close()
        self.relay.session_closed(self)
        self.relay.clients.leave(self, self.client, self.caller)

    def initialize(self, client_info: ClientInfo) -> None:
        self.client_info = client_info
        self.revision = client_info.revision
        self._set_client_info(client_info)

    def handshake_failed(self) -> None:
        self.revision = None

    def set_log_level(self, level: str) -> None:
        self.log_level = level
        for slot in self.relay.pool.private_slots(self.client):
            instance = slot.instance
            if instance and instance.is_ready and instance.subscriptions.needs_level(level, exactly=True):
                spawn(instance.subscriptions.set_level(level))

    def rebind(self, caller: Caller) -> None:
        """With another session name or profile, the session becomes another client."""
        if caller.client_key != self.caller.client_key:
            client = self.relay.clients.join(self, caller)
            self.relay.clients.leave(self, self.client, self.caller)
            self.client = client
            client.set_client_info(self.scope.client_info)
        has_new_memberships = caller.user is not None and caller.profile != self.caller.profile
        self.caller = caller
        self.scope.rebind(caller, self.client)
        self.notifications.reconfigure(lists_changed=has_new_memberships)

    def reconfigure(self, changes: Changes) -> None:
        views, refusal, budgets = self.scope.views, self.scope.refusal, self.scope.budgets
        self.scope.refresh()
        is_touched = any(all(view.covers(name) for view in views) for name in changes.changed_offers)
        profiles = profile_names.split(self.caller.profile)
        has_new_view = not changes.changed_profiles.isdisjoint(profiles) or refusal != self.scope.refusal
        self.notifications.reconfigure(lists_changed=is_touched or has_new_view or budgets != self.scope.budgets)

    def ask(self, method: str, params: Fields | None, channel: Channel, on_answer: Callable[[Message], None]) -> int:
        question_id = next(_question_ids)
        self._questions[question_id] = on_answer
        channel.send(Message("2.0", question_id, method, params))
        return question_id

    def withdraw(self, question_id: int, channel: Channel) -> None:
        if self._questions.pop(question_id, None) and not self.is_closed:
            channel.send(notification("notifications/cancelled", {"requestId": question_id}))

    def slot(self, server: Server, client_info: ClientInfo) -> Slot:
        if self.caller.is_anyone and self.scope.keeps_state(server):
            raise Failure("unavailable", _NEEDS_SESSION)
        resolved = self.scope.resolved[server]
        slot = self.relay.pool.find(resolved, self.client)
        if slot and slot.instance and slot.instance.was_called:
            return slot
        return self.relay.pool.slot_for(resolved, self.client, self.scope.told_to(server, client_info))

    def first_call_to(self, instance: Instance) -> None:
        name = instance.server.name
        self.client.state_loss.first_call(instance.lifetime, name)
        if self.caller.tracks_state:
            self.channel.send(notification(STATEFUL, {"server": name}))

    def known_tool(self, name: str) -> Tool | None:
        if tool := self.clearances.listed_tool(name, self.scope.generation):
            return tool
        found = routing.find(self.scope, name, "tools")
        return found[1] if found else None

    def _set_client_info(self, client_info: ClientInfo) -> None:
        self.scope.set_client_info(client_info)
        self.client.set_client_info(client_info)

    def _notified(self, message: Message) -> None:
        if message.method == "notifications/cancelled":
            request_id = read_id(message.params, "requestId")
            if request_id is not None and request_id in self.requests:
                self.requests[request_id].cancel(read(message.params, "reason", str))
        elif message.method == "notifications/roots/list_changed":
            self._roots_changed(notification(message.method))
        elif message.method == SHOWN and self.caller.tracks_state:
            schemas = read(message.params, "tools", Fields) or {}
            prefix = f"{self.caller.server}#" if self.caller.server else ""
            self.scope.shown.add_earlier({prefix + name: schema for name, schema in schemas.items()})
        elif server := extensions.target(self.scope, message.method or ""):
            slot = self.relay.pool.find(self.scope.resolved[server], self.client)
            if slot and slot.instance and slot.instance.is_ready:
                slot.instance.peer.send(message)

    def _roots_changed(self, message: Message) -> None:
        pool = self.relay.pool
        shared = [slot for slot in pool.shared_slots() if self.scope.holds(slot.server)]
        for slot in (*pool.private_slots(self.client), *shared):
            instance = slot.instance
            if instance and instance.is_ready and not instance.peer.modern and slot.client.supports("roots"):
                instance.peer.send(message)
