"""`run_code`: starts a script, or takes up one that is suspended."""

import importlib.util
import time
from functools import partial

from gateway import limits
from gateway.relay.call import Call
from gateway.relay.clients import Client
from gateway.relay.outcome import OwnResult
from gateway.tools.code import reports
from gateway.tools.code.learned import Learned
from gateway.tools.code.script import Script
from gateway.tools.code.unfinished import Unfinished
from gateway.tools.definitions import define, mistake
from gateway.tools.results.fitting import Fitting
from gateway.tools.workers import Workers
from transports.protocol.messages import Fields, read

_NO_EXTRA = "Code mode needs the `code` extra. Tell the user to install mcpgw[code], and to restart the gateway."
_UNDER_WAY = "Nothing ran. That script has already been resumed, and is under way. Its answer goes to the earlier call."


class RunCode:
    tool = define(
        "run_code",
        'Run Python in which `await call("server#tool", {...})` calls a tool that search_tools found. It gives the '
        "structured result, else the text, parsed if it is JSON. A tool's error raises RuntimeError. Chain and filter "
        "in the script: you get only its last expression and what it prints. asyncio.gather runs calls side by side. "
        "It can import json, re, math, datetime, collections, itertools and csv, and has no files or network.",
        {"code": {"type": "string"}, "resume": {"type": "string", "description": "A suspended script's id."}},
        required=[],
    )

    def __init__(self, workers: Workers, fitting: Fitting, learned: Learned, unfinished: Unfinished) -> None:
        self._workers = workers
        self._fitting = fitting
        self._learned = learned
        self._unfinished = unfinished
        self._scripts: dict[str, Script] = {}  # the one that was suspended last is last
        self._has_extra = False

    async def run(self, call: Call, arguments: Fields) -> Fields:
        code = read(arguments, "code", str)
        resumed = read(call.params, "requestState", str) or read(arguments, "resume", str)
        self.sweep(time.monotonic())
        script = self._meant(call, resumed, code)
        if script is None:
            calls = self._unfinished.take(call, resumed, code, living=self._scripts)
            if resumed or calls is not None:
                return reports.of_expiry(calls)
            if objection := self._objection(code):
                return mistake(objection)
            script = await self._start(call, code or "")
        elif script.outer:
            return mistake(_UNDER_WAY)
        elif not script.done:
            self._workers.resume(script.worker)
        try:
            blocked = await script.follow(call)
        except BaseException:
            del self._scripts[script.id]
            if script.was_suspended:
                self._note(call, script)
            raise
        del self._scripts[script.id]
        if blocked:
            self._keep_suspended(call, script)
            return reports.of_suspension(script, blocked)
        self._unfinished.forget(call.client, script.id)
        result = reports.of_end(script)
        tokens = call.session.scope.budgets.default
        return self._fitting.of_own(call.client, result, tokens) if tokens else result

    def sweep(self, now: float) -> None:
        for script in list(self._scripts.values()):
            if script.outer is None and min(script.expires, script.client.kept_until) <= now:
                self._expire(script)

    def stop(self) -> None:
        """Before the relay gives up on its requests, which it would take for unsent."""
        for script in list(self._scripts.values()):
            script.stop("The gateway has stopped, and the script with it.")
            if script.outer:
                script.outer.end(OwnResult(reports.of_end(script)))

    def _meant(self, call: Call, resumed: str | None, code: str | None) -> Script | None:
        """The same code again resumes it too, as the same call again does for any other approval."""
        alike = [each for each in self._scripts.values() if (each.id == resumed if resumed else each.code == code)]
        own = [each for each in alike if each.was_suspended and each.belongs_to(call)]
        return min(own, key=lambda script: script.outer is not None, default=None)

    def _keep_suspended(self, call: Call, script: Script) -> None:
        self._scripts[script.id] = script
        self._note(call, script)
        self._workers.suspend(script.worker, partial(self._expire, script))
        self._limit_suspended(call.client)

    def _note(self, call: Call, script: Script) -> None:
        self._unfinished.note(call, script.id, script.code, reports.tally(script.steps))

    def _limit_suspended(self, client: Client) -> None:
        """Each keeps a worker, and a model may never come back for it."""
        own = (each for each in self._scripts.values() if each.client is client)
        suspended = [each for each in own if not each.outer]
        for script in suspended[: -limits.SUSPENDED_SCRIPTS]:
            self._expire(script)

    def _expire(self, script: Script) -> None:
        script.stop("The script has expired.")
        del self._scripts[script.id]

    def _objection(self, code: str | None) -> str | None:
        if not code:
            return "Give `code` as text."
        if len(code) > limits.SCRIPT_CHARACTERS:
            return f"A script may have {limits.SCRIPT_CHARACTERS} characters at most."
        self._has_extra = self._has_extra or importlib.util.find_spec("pydantic_monty") is not None
        return None if self._has_extra else _NO_EXTRA

    async def _start(self, call: Call, code: str) -> Script:
        worker = await self._workers.take(call.client)
        script = Script(call, code, worker, self._learned, self._ended)
        self._scripts[script.id] = script
        return script

    def _ended(self, script: Script) -> None:
        """One that ends while it is suspended is kept, to be reported when it is resumed."""
        self._workers.give_back(script.worker, is_sound=script.is_worker_sound)
