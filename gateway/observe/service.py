"""Takes in a record of each call. The call's own path only appends it to a list; all else is done to batches."""

import asyncio
from functools import partial

from gateway.observe.call_log import CallLog
from gateway.observe.error_texts import ErrorTexts
from gateway.observe.tallies import Tallies
from gateway.observe.tracing import Tracer, start_tracer
from gateway.relay.record import CallRecord
from gateway.servers.servers import Servers

_BATCH_SECONDS = 0.01  # short, so that a batch is still in the processor's cache, and hardly holds up the loop


class Observability:
    def __init__(self, servers: Servers, call_log: CallLog) -> None:
        self.tallies = Tallies(servers)
        self.error_texts = ErrorTexts()
        self.call_log = call_log
        self._servers = servers
        self._tracer: Tracer | None = None
        self._pending: list[CallRecord] = []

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
        records, self._pending = self._pending, []
        if not records:
            return
        errors = self.tallies.add(records)
        self.call_log.add(records, partial(self.error_texts.add, records=records) if errors else None)
        if self._tracer:
            self._tracer.add(records)

    def record(self, record: CallRecord) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.catch_up)
        self._pending.append(record)
