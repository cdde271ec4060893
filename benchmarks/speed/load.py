"""A closed loop of calls: each client sends its next call when it has the last reply, and every reply is checked."""

import selectors
import time
from dataclasses import dataclass

from msgspec import DecodeError, Struct, json

from benchmarks.speed.clients import PATIENCE, Failed, ids

MARK_BYTES = 16
_CALL = (
    b'{"jsonrpc":"2.0","id":%d,"method":"tools/call",'
    b'"params":{"name":"echo","arguments":{"text":"%016d","times":%d}%b}}'
)


class _Block(Struct):
    text: str


class _Result(Struct):
    content: list[_Block]


class _Reply(Struct):
    id: int | None = None
    method: str | None = None
    result: _Result | None = None


_decode = json.Decoder(_Reply).decode


@dataclass
class Sample:
    calls: int
    rate: float  # a second
    p50: float  # in milliseconds
    p99: float
    cpu: float = 0  # of the gateway, in microseconds a call


def run(clients, seconds, size=64):
    """A client that is in `clients` several times has that many calls in flight."""
    times, latencies, waiting = size // MARK_BYTES, [], {}
    meta = b',"_meta":' + json.encode(clients[0].meta) if clients[0].meta else b""
    clock = time.perf_counter

    def call(client):
        number = next(ids)
        waiting[number] = client, clock()
        client.write(_CALL % (number, number, times, meta), "tools/call", "echo")

    with selectors.DefaultSelector() as selector:
        for client in set(clients):
            client.freshen()
            selector.register(client, selectors.EVENT_READ)
        started = now = clock()
        for client in clients:
            call(client)
        while waiting:
            if not (ready := selector.select(PATIENCE)):
                raise Failed(f"no reply in {PATIENCE} s")
            for key, _ in ready:
                client = key.fileobj
                for data in client.read():
                    now = clock()
                    if (sent := _sent_at(data, client, waiting, times)) is not None:
                        latencies.append(now - sent)
                        if now - started < seconds:
                            call(client)
    latencies.sort()
    count = len(latencies)
    return Sample(count, count / (now - started), 1e3 * latencies[count // 2], 1e3 * latencies[count * 99 // 100])


def _sent_at(data, client, waiting, times):
    """When the call that `data` rightly answers was sent; None for a notification."""
    try:
        reply = _decode(data)
    except DecodeError:
        reply = _Reply()
    if reply.method:
        return None
    caller, sent = waiting.pop(reply.id, (None, None))
    content = reply.result.content if reply.result else ()
    if caller is not client or len(content) != 1 or content[0].text != f"{reply.id:016d}" * times:
        raise Failed(f"a wrong reply: {bytes(data[:300])!r}")
    return sent
