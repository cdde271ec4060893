"""One request on its way to a server and back. It is sent at most once, and ends exactly once."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Coroutine
from enum import Enum
from functools import cached_property
from typing import Any

from msgspec import structs

from gateway import limits
from gateway.pool.instance import Instance, Lifetime
from gateway.relay import delivery, eras, record
from gateway.relay.clearances import Clearance
from gateway.relay.outcome import Cancelled, Outcome, ServerFailure
from gateway.relay.preflight import Preflight
from gateway.relay.questions import from_modern, links
from gateway.relay.questions.question import Question
from gateway.relay.redaction import redact
from gateway.relay.request import INTERNAL_FAILURE, Request
from gateway.relay.route import Forward, Route
from gateway.relay.ruling import UNRULED, Postponed, Ruling
from gateway.relay.second_try import SecondTry
from gateway.relay.tasks import terms
from gateway.relay.tasks.follower import Follower
from gateway.relay.tasks.held import HeldTask
from gateway.servers.server import Server
from registry.repair import replies
from registry.tools.listing import Tool
from transports.protocol import revisions
from transports.protocol.client_info import ClientInfo
from transports.protocol.failure import Failure, SessionExpired
from transports.protocol.messages import Fields, Message, is_error, notification, read
from transports.protocol.tasks import spawn_around

log = logging.getLogger("mcpgw")


class Phase(Enum):
    HELD = "held"  # it has no instance yet
    QUEUED = "queued"  # its instance is starting, or being made ready for it
    SENT = "sent"
    ASKING = "asking"  # the server waits for the client's answers
    DETACHED = "detached"  # it has outlived its request, and waits for the next
    ENDED = "ended"


# Python 3.11 takes as long to look up a member as to call a function.
HELD, QUEUED, SENT, ASKING, DETACHED, ENDED = Phase


class Call:
    server: Server  # once it is submitted
    has_offered_link = False  # in an earlier request, to which this is the retry

    def __init__(self, request: Request, name: str | None = None) -> None:
        self._name = name  # by which the client has asked for a server's tool
        self.phase = HELD
        self.request = request  # the latest; it has been answered while the call is detached
        self.session = request.session
        self.client = request.session.client
        self.client_info: ClientInfo = request.client_info
        self.method = request.method
        self.params: Fields = request.params
        self.meta = request.meta
        self.progress_token = request.meta.pop("progressToken", None)
        self.questions: dict[str, Question] = {}
        self.began = time.monotonic()
        self.deadline = math.inf
        self.route: Route | None = None
        self.ruling = UNRULED
        self.instance: Instance | None = None
        self.lifetime: Lifetime | None = None  # of the instance in which its tool ran, if that keeps state
        self.rounds = 0  # how often a modern server has asked for input
        self.follower: Follower | None = None  # once the server has answered with a task
        self.held: HeldTask | None = None  # once the client has been answered with one
        self._asked_task: Fields | None = None  # a legacy client's terms for it
        self.offers_task = False
        self._sent_id: int | None = None
        self.tool: Tool | None = None  # as it was sent
        self._work: asyncio.Task[None] | None = None
        self._parked_as: str | None = None
        self._early_outcome: Outcome | None = None  # came while it was detached
        request.hand_to(self)

    def hold(self, work: Coroutine[Any, Any, None]) -> None:
        """Do what must be waited for. The call ends with its error, and takes it along when it ends."""
        self._work = spawn_around(self._guarded(work), work)

    def set_route(self, route: Route) -> None:
        self.route = route

    def set_ruling(self, ruling: Ruling) -> None:
        self.ruling = ruling

    def amend_ruling(self, **changes: Any) -> None:
        self.ruling = structs.replace(self.ruling, **changes)

    def forward(self, to: Forward) -> None:
        """From a local tool. The call is now one to that tool, and has yet to be routed."""
        self.route = None
        self.params["name"] = to.name
        self.params["arguments"] = to.arguments

    def submit(self, server: Server, route: Route) -> None:
        self.server = server
        self._preflight = Preflight(self, route)
        if route.kind and "task" in self.params:
            self._asked_task = None if self.client_info.modern else read(self.params, "task", Fields)
            del self.params["task"]
        self.session.relay.admit(self)
        self._queue()

    def submit_cleared(self, clearance: Clearance) -> None:
        self.server = clearance.server
        self.route = clearance.route
        self.tool = clearance.tool
        self.session.relay.admit(self)
        self.instance = instance = clearance.live.instance
        instance.hold(self)
        if clearance.listed:
            try:
                for rule in clearance.route.rules:
                    rule.check(self, clearance.listed)
            except Postponed as postponed:
                self._postpone(postponed.work)
                return
        self._transmit(instance)

    @cached_property
    def _preflight(self) -> Preflight:
        """A call that was cleared needs one only if it comes round again."""
        assert self.route
        preflight = Preflight(self, self.route)
        preflight.check_grant_again()
        return preflight

    @cached_property
    def _second_try(self) -> SecondTry:
        return SecondTry(self)

    def queue_again(self) -> None:
        self._preflight.relist_first()
        self._release()
        self._queue()

    def link_offered(self) -> None:
        self.has_offered_link = True

    def offer_task(self) -> None:
        self.offers_task = True

    def begin(self, instance: Instance) -> None:
        """Its instance is ready."""
        try:
            if self._preflight.must_wait(self, instance):
                self.hold(self._wait_and_send(instance))
            else:
                self._send(instance)
        except Exception as error:
            self.end(error)

    def retry(self, params: Fields) -> None:
        """The next round of a modern server's input: the same call, with the client's answers."""
        if self.phase is not ENDED and self.instance:
            self.params = params
            self.begin(self.instance)

    def answered(self, reply: Message) -> None:
        try:
            self._answered(reply)
        except Exception:
            self._end_after_error()

    def failed(self, failure: Failure) -> None:
        try:
            self._failed(failure)
        except Exception:
            self._end_after_error()

    def progressed(self, progress: Fields) -> None:
        self._enter(self.phase)
        self._tell_progress(progress)

    def tell_waiting(self, message: str) -> None:
        self._tell_progress({"progress": 0, "message": message})

    def task_is_alive(self, progress: Fields | None) -> None:
        if self.phase is SENT:
            self._enter(SENT)
        if self.held:
            self.held.changed()
        elif progress:
            self._tell_progress(progress)

    def task_ended(self, reply: Message) -> None:
        self.offers_task = False
        self.answered(reply)

    def begin_round(self) -> None:
        self.rounds += 1
        self._enter(ASKING)

    def add_question(self, question: Question) -> None:
        self.questions[question.key] = question
        self._carry_on()

    def remove_question(self, question: Question) -> None:
        if self.questions.pop(question.key, None):
            self._carry_on()
            if self.held and self.phase is not ENDED:
                self.held.changed()

    def answer_questions(self, answers: dict[str, Fields]) -> None:
        for key, result in answers.items():
            if key in self.questions:
                self.questions[key].answer(Message("2.0", result=result))

    def ask_in_result(self) -> None:
        """A modern client can be asked only so. The call goes on, and the client's retry takes it up again."""
        if self.phase is DETACHED:
            return
        self._parked_as = f"parked.{secrets.token_urlsafe(24)}"
        self.client.park(self._parked_as, self)
        self._enter(DETACHED)
        asked = {each.key: each.as_input_request() for each in self.questions.values()}
        self.request.reply({"resultType": "input_required", "inputRequests": asked, "requestState": self._parked_as})

    def take_over(self, retry: "Call") -> None:
        """Go on with the request of `retry`, which is no call of its own."""
        retry.phase = ENDED
        self._unpark()
        self.request = retry.request
        self.session = retry.session
        self.progress_token = retry.progress_token
        self.request.hand_to(self)
        self._preflight.check_grant_again()
        self.phase = ASKING
        self.answer_questions(read(retry.params, "inputResponses", dict[str, Fields]) or {})
        if self._early_outcome:
            self.end(self._early_outcome)
        else:
            self._carry_on()

    def expire(self) -> None:
        if self.phase is DETACHED:
            self.cancel("the client did not come back with its answers")
            return
        if self.phase is ASKING:
            text = f"its question to the client was not answered within {limits.INPUT_SECONDS} s"
        else:
            text = f"it sent no reply or progress for {self.server.call_timeout:g} s. "
            text += "If it needs longer, raise call_timeout"
        self._cancel_on_server("timed out")
        if self.instance:
            self.instance.ping()
        self.end(ServerFailure(Failure("timeout", text)))

    def give_up(self, reason: str) -> None:
        if self.phase is DETACHED:
            self.cancel(reason)
            return
        may_have_run = self._sent_id is not None or self._has_reached_the_tool
        self._cancel_on_server(reason)
        self.end(ServerFailure(Failure("outcome_unknown" if may_have_run else "unavailable", reason)))

    def abort(self, failure: Failure | ServerFailure) -> None:
        self._cancel_on_server(str(failure))
        self.end(failure)

    def cancel(self, reason: str | None) -> None:
        self._cancel_on_server(reason)
        self.end(Cancelled())

    def end_with_error(self, instance: Instance, reply: Message) -> None:
        links.expect_completions(self, instance, reply)
        self.end(reply)

    def end(self, outcome: Outcome) -> None:
        """Answer the client and record the call. Whatever ends a call comes here, and only the first counts."""
        if self.phase is ENDED:
            return
        if self.phase is DETACHED and not isinstance(outcome, Cancelled):
            # Its questions stay open: they may be another call's, and the client will still bring their answers.
            self._early_outcome = self._early_outcome or outcome
            self._release()
            return
        self.phase = ENDED
        try:
            if self.questions or self._parked_as:
                self._stop_asking(was_answered=isinstance(outcome, Message))
            self._release()
            reply = delivery.reply_for(self, outcome)
        except Exception:
            log.exception("A call's outcome could not be passed on")
            outcome = Failure("outcome_unknown", INTERNAL_FAILURE)
            reply = self.request.error_reply(outcome)
        self.request.end(reply)
        relay = self.session.relay
        relay.call_ended(self)
        if entry := record.of(self, self._early_outcome or outcome):
            relay.record(entry)

    def _enter(self, phase: Phase) -> None:
        """The clock for the server stands still while it starts, and while it waits for the client."""
        self.phase = phase
        if phase is SENT:
            self.deadline = time.monotonic() + self.server.call_timeout
        elif phase is ASKING or phase is DETACHED:
            self.deadline = time.monotonic() + limits.INPUT_SECONDS
        else:
            self.deadline = math.inf

    def _carry_on(self) -> None:
        if self.phase is DETACHED or self.phase is ENDED:
            return
        if self.questions:
            self._enter(ASKING)
        elif self._sent_id is None and not self.follower:
            self._enter(QUEUED)
        else:
            self._enter(SENT)

    async def _guarded(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except Exception as error:
            self.end(error)

    def _queue(self) -> None:
        size = 0
        try:
            instance = self.session.slot(self.server, self.client_info).start()
            if not instance.is_ready:
                size = record.size_of(self.params.get("arguments"))
                self._check_room(instance)
        except Failure as failure:
            self.end(ServerFailure(failure))
            return
        self.instance = instance
        if self.phase is not DETACHED:
            self.phase = QUEUED
            self.deadline = math.inf
        instance.admit(self, size)

    def _check_room(self, instance: Instance) -> None:
        if instance.queued_bytes > limits.UNREAD_MESSAGES * self.session.relay.servers.settings.max_message_bytes:
            raise Failure("busy", "it is starting, and too much is already waiting for it. Try again")

    async def _wait_and_send(self, instance: Instance) -> None:
        await self._preflight.wait(self, instance)
        self._send(instance)

    def _send(self, instance: Instance) -> None:
        peer = instance.peer
        try:
            self.tool = tool = self._preflight.check(self, instance)
        except Postponed as postponed:
            self._postpone(postponed.work)
            return
        self._second_try.require_change(peer.revision, tool)
        if tool and terms.is_offered(peer, tool, self.client_info, was_asked_for=self._asked_task is not None):
            self.offers_task = True
            if not peer.modern:
                self.params["task"] = self._asked_task or {}
        if self._name and tool and not self.offers_task:
            self.session.clearances.remember(self._name, self, self.session.relay.catalog.live[instance], tool)
        self._transmit(instance)

    def _postpone(self, work: Coroutine[Any, Any, None]) -> None:
        async def come_back() -> None:
            await work
            self._queue()

        self._release()
        self._carry_on()
        self.hold(come_back())
        assert self._work
        self._work.add_done_callback(lambda _: work.close())

    def _transmit(self, instance: Instance) -> None:
        peer, tool = instance.peer, self.tool
        # Every call gets a token, since progress also tells the gateway that a slow tool is alive.
        self._sent_id = self.meta["progressToken"] = sent_id = peer.new_id()
        self.params["_meta"] = self._modern_meta() if peer.modern else self.meta
        if instance.refuses_meta:
            del self.params["_meta"]
        instance.called_by(self.client)
        if tool and not peer.is_stateless:
            self.lifetime = instance.lifetime
            if self.lifetime not in self.client.state_loss.called:
                self.session.first_call_to(instance)
        self._carry_on()
        params = self.params
        if self.ruling.sent is not None:
            params = params | {"arguments": self.ruling.sent}
        peer.request(sent_id, self.method, params, self, (tool.original or tool.definition) if tool else None)

    def _modern_meta(self) -> Fields:
        told = self.session.scope.told_to(self.server, self.client_info)
        meta = self.meta | told.meta
        if self.offers_task:
            meta[revisions.META_CAPABILITIES] = terms.with_extension(told.capabilities)
        if self.request.wants_logs:
            meta[revisions.META_LOG_LEVEL] = self.request.log_level or "debug"
        return meta

    def _answered(self, reply: Message) -> None:
        instance = self.instance
        assert instance
        peer = instance.peer
        sent_id, self._sent_id = self._sent_id, None
        instance.call_answered(succeeded=reply.result is not None)
        if self.offers_task and reply.result is not None and self._became_task(instance, reply.result, sent_id):
            return
        was_faulty = replies.repair(reply.result, reply.error, self.method, modern=peer.modern)
        masks = self.ruling.masks
        if reply.result is None or is_error(reply.result):
            redact(reply.result or reply.error or {}, instance.resolved.mask)
            if masks:
                redact(reply.result or reply.error or {}, masks.in_errors)
        elif masks:
            redact(reply.result, masks.in_results)
        if reply.result is None:
            if self.follower or not self._second_try.after_error(instance, reply):
                self.end_with_error(instance, reply)
            return
        if peer.modern and not from_modern.is_complete(reply.result):
            from_modern.relay_questions(self, reply)
            return
        if peer.revision > self.client_info.revision or (was_faulty and not self.client_info.modern):
            eras.fit_result(reply.result, self.method, self.client_info.revision)
        self.end(reply)

    def _became_task(self, instance: Instance, result: Fields, sent_id: int | None) -> bool:
        state = terms.created_by(result, modern=instance.peer.modern)
        if state:
            self.follower = Follower(self, instance, state, sent_id)
            self.hold(self.follower.run())
        elif not from_modern.is_complete(result):
            return False
        wants_task = self.client_info.has_tasks if self.client_info.modern else self._asked_task is not None
        if wants_task and self.phase is not DETACHED and (state or not self.client_info.modern):
            request = self.request
            self.held = HeldTask(self, self._asked_task)
            self.client.tasks.add(self.held)
            self.request = self.held.stand_in
            request.reply(self.held.creation(result if state else {}))
        return state is not None

    def _tell_progress(self, progress: Fields) -> None:
        if self.phase is not DETACHED and self.progress_token is not None:
            if self.ruling.masks:
                redact(progress, self.ruling.masks.in_errors)
            progress["progressToken"] = self.progress_token
            self.request.channel.send(notification("notifications/progress", progress))

    def _failed(self, failure: Failure) -> None:
        instance, sent_id = self.instance, self._sent_id
        self._sent_id = None
        if instance and sent_id is not None:
            if instance.is_ready and not isinstance(failure, SessionExpired):
                self._tell_instance(instance, sent_id, failure)
            if self._second_try.after_failure(instance, failure):
                return
        if reply := self._second_try.doubted:
            self.end(reply)
            return
        if self._has_reached_the_tool and failure.code in ("unavailable", "busy"):
            failure = failure.reworded("outcome_unknown", failure.message)
        self.end(ServerFailure(failure))

    def _tell_instance(self, instance: Instance, sent_id: int, failure: Failure) -> None:
        if failure.code in ("unavailable", "needs_login"):
            instance.call_refused(failure)
        elif failure.code == "outcome_unknown":
            instance.abandon(sent_id, self.client)

    @property
    def _has_reached_the_tool(self) -> bool:
        return bool(self.rounds or self.follower or self._second_try.doubted)

    def _cancel_on_server(self, reason: str | None) -> None:
        sent_id, self._sent_id = self._sent_id, None
        if self.instance and sent_id is not None:
            self.instance.peer.cancel(sent_id, reason)
            self.instance.abandon(sent_id, self.client)
        elif self.instance and self.follower:
            self.follower.cancel()

    def _end_after_error(self) -> None:
        """Raised any further, the error would close the pipe of a server that others may share."""
        log.exception("A server's reply could not be passed on")
        self.end(Failure("outcome_unknown", INTERNAL_FAILURE))

    def _stop_asking(self, *, was_answered: bool) -> None:
        for question in list(self.questions.values()):
            question.call_ended(was_answered=was_answered)
        self._unpark()

    def _release(self) -> None:
        if self._work and self._work is not asyncio.current_task():
            self._work.cancel()
        instance, self.instance = self.instance, None
        if instance:
            instance.release(self)

    def _unpark(self) -> None:
        if self._parked_as:
            self.client.unpark(self._parked_as)
            self._parked_as = None
