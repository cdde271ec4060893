"""One OpenTelemetry span for each call, made afterwards from its record, on a thread of its own."""

import asyncio
import logging
import os
import queue
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gateway.observe.outcomes import ERRORS
from gateway.relay.record import CallRecord, details_of
from mcpgw.version import VERSION

if TYPE_CHECKING:
    from opentelemetry import trace

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_MOST_WAITING_BATCHES = 80
_CLOSING_SECONDS = 3.0
_NANOSECONDS = 1_000_000_000
log = logging.getLogger("mcpgw")


def start_tracer(variables: Mapping[str, str]) -> "Tracer | None":
    if not any(map(variables.get, _ENDPOINTS)):
        return None
    # The SDK reads the environment alone. That lacks the env_file's settings, and may hold those of a starter.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    os.environ.update({name: value for name, value in variables.items() if name.startswith("OTEL_")})
    os.environ.setdefault("OTEL_SERVICE_NAME", "mcpgw")
    return Tracer()


class Tracer:
    def __init__(self) -> None:
        self._batches: queue.SimpleQueue[Sequence[CallRecord] | None] = queue.SimpleQueue()
        self._is_behind = False
        self._thread = threading.Thread(target=self._export, name="spans", daemon=True)
        self._thread.start()

    def add(self, records: Sequence[CallRecord]) -> None:
        if self._batches.qsize() < _MOST_WAITING_BATCHES:
            self._batches.put(records)
        elif self._thread.is_alive() and not self._is_behind:
            self._is_behind = True
            log.warning(
                "Calls come faster than their spans can be made, so some are left out. Set OTEL_TRACES_SAMPLER."
            )

    async def close(self) -> None:
        self._batches.put(None)
        await asyncio.to_thread(self._thread.join, _CLOSING_SECONDS)

    def _export(self) -> None:
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
        except ImportError:
            log.warning("An OTLP endpoint is set, but no span is exported: install mcpgw with its `otel` extra.")
            return
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        tracer = provider.get_tracer("mcpgw", VERSION)
        while records := self._batches.get():
            _make_spans(tracer, records)
        provider.shutdown()


def _make_spans(tracer: "trace.Tracer", records: Sequence[CallRecord]) -> None:
    from opentelemetry.trace import SpanKind, StatusCode
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    propagator = TraceContextTextMapPropagator()
    for record in records:
        details = details_of(record)
        traceparent = details.traceparent if details else None
        parent = propagator.extract({"traceparent": traceparent}) if traceparent else None
        start = int(record.time * _NANOSECONDS)
        # A resource's URI is left out: it is an argument, and may hold a credential.
        name = f"{record.method} {record.name}" if record.method in ("tools/call", "prompts/get") else record.method
        span = tracer.start_span(name, parent, SpanKind.SERVER, _attributes(record), start_time=start)
        if record.outcome in ERRORS:
            span.set_status(StatusCode.ERROR)
        span.end(start + int(record.seconds * _NANOSECONDS))


def _attributes(record: CallRecord) -> dict[str, str]:
    """Named by OpenTelemetry's conventions for MCP, where those have a name."""
    is_tool = record.method == "tools/call"
    attributes = {
        "mcp.method.name": record.method,
        "gen_ai.operation.name": "execute_tool" if is_tool else None,
        "gen_ai.tool.name": record.name if is_tool else None,
        "gen_ai.prompt.name": record.name if record.method == "prompts/get" else None,
        "error.type": record.outcome if record.outcome in ERRORS else None,
        "mcpgw.server": record.server,
        "mcpgw.client": record.client,
        "mcpgw.profile": record.profile,
        "mcpgw.outcome": record.outcome,
    }
    return {key: value for key, value in attributes.items() if value is not None}
