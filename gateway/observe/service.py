"""Takes in a record of each call. The call's own path only appends it to a list; all else is done to batches."""

import asyncio
from functools import partial

from gateway.observe.call_log import CallLog
from gateway.observe.error_texts import ErrorTexts
from gateway.observe.tallies import Tallies
from gateway.observe.tracing import Tracer, start_tracer
from gateway.relay.record import CallRecord
from gateway.servers.servers import Servers

_BATCH_SECONDS = 0.025  # short, since a batch holds up the loop


class Observability:
    def __init__(self, servers: Servers, call_log: CallLog) -> None:
        self.tallies = Tallies(servers)
        self.error_texts = ErrorTexts()
        self.call_log = call_log
        self._servers = servers
        self._tracer: Tracer | None = None
        self._pending: list[CallRecord] = []
        self._is_busy = False
        self.record = self._pending.append

    async def start(self) -> None:
        self._tracer = start_tracer(self._servers.config.variables)
        self.call_log.start()

    async def close(self) -> None:
        self.catch_up()
        await self.call_log.close()
        if self._tracer:
            await self._tracer.close()

    def catch_up(self) -> None:
        """Readers call this first, so that they see every call that has ended."""
        if not self._pending:
            return
        records = self._pending.copy()
        self._pending.clear()
        errors = self.tallies.add(records)
        self.call_log.add(records, partial(self.error_texts.add, records=records) if errors else None)
        if self._tracer:
            self._tracer.add(records)

    def sweep(self, now: float) -> None:
        """The daemon's tick finds the first calls. While more keep coming, a quicker timer takes over."""
        if not self._is_busy:
            self._keep_up()

    def _keep_up(self) -> None:
        self._is_busy = bool(self._pending)
        if self._is_busy:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._keep_up)
            self.catch_up()
