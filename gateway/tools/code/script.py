"""One script, as the daemon sees it. It makes calls only while a `run_code` waits for it, and is suspended between."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Callable

from msgspec import json

from gateway import limits
from gateway.relay.call import Call
from gateway.relay.caller import Caller
from gateway.servers import environment
from gateway.tools.code.learned import Learned
from gateway.tools.code.step import State, Step
from gateway.tools.definitions import mistake
from gateway.tools.worker import wire
from gateway.tools.workers import Worker
from transports.protocol.messages import Message, read
from transports.protocol.tasks import spawn

_TICK_SECONDS = 0.5
_BLOCKED = (State.NEEDS_APPROVAL, State.NEEDS_INPUT)
_CRASHED = "The script's process has ended. It may have taken too much memory."


def _identity(caller: Caller) -> object:
    context = caller.context
    credentials = environment.credentials_among(context.environment or {})
    steady = {name: value for name, value in credentials.items() if name not in environment.SESSION_VARIABLES}
    view = caller.profile, caller.chosen_profile, caller.server, caller.view and caller.view.refs
    return view, context.folder, context.user_values, steady


class Script:
    def __init__(self, call: Call, code: str, worker: Worker, learned: Learned, on_end: Callable[["Script"], None]):
        self.id = f"s{secrets.token_hex(8)}"
        self.code = code
        self.client = call.client
        self._identity = _identity(call.session.caller)
        self.worker = worker
        self.steps: list[Step] = []
        self.done: wire.Done | None = None
        self.is_worker_sound = False
        self.outer: Call | None = None  # the `run_code` that waits for it
        self.expires = 0.0  # while none does
        self.was_suspended = False
        self._open: list[Step] = []  # those whose result it has yet to get
        self._learned = learned
        self._on_end = on_end
        self._seconds = 0.0
        self._progress = itertools.count(1)
        self._changed = asyncio.Event()
        self._asking: Step | None = None
        worker.send(wire.Script(code))
        self._listening = spawn(self._listen())

    def belongs_to(self, call: Call) -> bool:
        """Connections that share a session name may differ in their view or their credentials."""
        return call.client is self.client and _identity(call.session.caller) == self._identity

    async def follow(self, outer: Call) -> Step | None:
        """Until it is done, or until it cannot go on without a person. Then it gives the step that needs one."""
        self.outer = outer
        try:
            self._go_on(outer)
            while not self.done:
                if blocked := self._blocked_step():
                    self._suspend(blocked)
                    return blocked
                await self._wait(outer.session.relay.servers.settings.call_timeout)
        except BaseException:
            self.stop("The script was cancelled.")
            raise
        finally:
            self.outer = None
        return None

    def stop(self, reason: str) -> None:
        self._finish(wire.Done(reason, has_failed=True))

    def _go_on(self, outer: Call) -> None:
        for step in list(self._open):
            if not self.done and (step.state is State.WAITING or step.state in _BLOCKED):
                step.begin(outer.request, outer.params.get("inputResponses") if step is self._asking else None)

    def _blocked_step(self) -> Step | None:
        """A server that has asked for input may answer nothing else meanwhile, so that cannot wait for other calls."""
        first = {step.state: step for step in reversed(self._open)}
        return first.get(State.NEEDS_INPUT) or (None if State.UNDER_WAY in first else first.get(State.NEEDS_APPROVAL))

    def _suspend(self, blocked: Step) -> None:
        assert self.outer
        self.was_suspended = True
        self._asking = blocked
        approval_ttl = self.outer.session.relay.servers.settings.approval_ttl
        seconds = limits.INPUT_SECONDS if blocked.state is State.NEEDS_INPUT else approval_ttl
        self.expires = time.monotonic() + seconds
        self.client.keep_until(self.expires)

    async def _wait(self, most_seconds: float) -> None:
        """The clock stands still while a person is asked."""
        self._changed.clear()
        began = time.monotonic()
        was_asking = any(step.waits_for_a_person for step in self._open)
        timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._changed.set)
        await self._changed.wait()
        timer.cancel()
        if not was_asking:
            self._seconds += time.monotonic() - began
        if self._seconds > most_seconds:
            self.stop(f"TimeoutError: the script was stopped after {most_seconds:g} s, the gateway's call_timeout.")

    async def _listen(self) -> None:
        while message := await self.worker.receive():
            if isinstance(message, wire.Done):
                self.is_worker_sound = True
                self._finish(message)
                return
            if isinstance(message, wire.Call):
                self._add_step(message)
            elif isinstance(message, wire.Shape):
                self._learn(message)
            # Messages that have arrived are read without a break, in which other clients would have their turn.
            await asyncio.sleep(0)
        self.stop(_CRASHED)

    def _add_step(self, asked: wire.Call) -> None:
        step = Step(asked, self._pass_on, self._step_ended)
        self.steps.append(step)
        self._open.append(step)
        if self.outer:
            step.begin(self.outer.request)

    def _step_ended(self, step: Step) -> None:
        if step.state not in _BLOCKED:
            result = step.reply.result
            if result is None:
                result = mistake(read(step.reply.error, "message", str) or "")
            self.worker.send(wire.Reply(step.asked.number, json.encode(result)))
            step.release()
            self._open.remove(step)
        self._changed.set()

    def _learn(self, message: wire.Shape) -> None:
        if source := self.steps[message.number].source:
            self._learned.add(*source, message.shape)

    def _pass_on(self, message: Message) -> None:
        """A server's questions, log messages and progress."""
        if self.outer is None:
            return
        if message.method != "notifications/progress":
            self.outer.request.channel.send(message)
            return
        text = read(message.params, "message", str)
        self.outer.progressed({"progress": next(self._progress), **({"message": text} if text else {})})

    def _finish(self, done: wire.Done) -> None:
        if self.done:
            return
        self.done = done
        self._listening.cancel()
        for step in self._open:
            step.cancel()
        self._changed.set()
        self._on_end(self)
