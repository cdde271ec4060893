"""A connection that knows a head reads every request as one that parses it would."""

import asyncio

from hypothesis import example, given
from hypothesis import strategies as st

from gateway.listeners.http.connection import Connection
from gateway.listeners.http.known_heads import KnownHeads
from tests.properties.invariants import chunks
from transports.protocol.tasks import Soon

START = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\n"
USUAL = START + b"Content-Length: #\r\nAccept: */*\r\n\r\n"
HEADS = [
    USUAL,
    START + b"content-length: #\r\n\r\n",
    START + b"Content-Length: #0\r\n\r\n",
    START + b"Content-Length: 0#\r\n\r\n",
    START + b"Content-Length: 3\r\nX-Length: #\r\n\r\n",
    START + b"X-Length: #\r\nContent-Length: 3\r\n\r\n",
    START + b"X-Content-Length: #\r\nContent-Length: 3\r\n\r\n",
    START + b"Content-Length: #\r\nConnection: close\r\n\r\n",
    START + b"Content-Length: #\r\nExpect: 100-continue\r\n\r\n",
    START + b"Content-Length: #\n\nX: y\r\n\r\n",
    START + b"Content-L",
    USUAL.replace(b"POST", b"HEAD"),
    USUAL.replace(b"1.1", b"1.0"),
    b"\r\n" + USUAL,
]
bodies = st.sampled_from([b"", b"abc", b"abcde", b"x" * 30, b"\r\n\r\n", USUAL.replace(b"#", b"1") + b"x"])
slips = st.sampled_from([0, 0, 0, 0, -1, 1, 27])  # by which the announced length is off
cuts = st.just([]) | st.lists(st.integers(0, 90), max_size=1)
ends = st.sampled_from([b"", b"", b"", b"\r\n", b"PO", START])


@st.composite
def conversations(draw):
    heads = st.sampled_from(draw(st.lists(st.sampled_from(HEADS), min_size=1, max_size=2)))
    reads = []
    for body in draw(st.lists(bodies, min_size=2, max_size=6)):
        head = draw(heads).replace(b"#", b"%d" % (len(body) + draw(slips)))
        reads += chunks(head + body + draw(ends), draw(cuts))
    return list(filter(None, reads))


class Recorder(asyncio.Transport):
    def __init__(self):
        super().__init__({})
        self.events = []
        self.heads = []

    def handle(self, request):
        head = request.head
        self.heads.append(head)
        self.events.append((head.method, head.path, dict(head.headers), request.length, request.take()))
        request.response.whole(200, body=b"done")

    def write(self, data):
        self.events.append([line for line in data.split(b"\r\n") if not line.startswith(b"date:")])

    def close(self):
        self.events.append("closed")

    write_eof = close

    def is_closing(self):
        return "closed" in self.events

    def pause_reading(self):
        pass

    resume_reading = pause_reading


class Forgetful(KnownHeads):
    def add(self, data, head, parsed_body):
        pass


async def served(reads, *, remembers):
    recorder = Recorder()
    connection = Connection(recorder.handle, set(), Soon(), KnownHeads() if remembers else Forgetful())
    connection.connection_made(recorder)
    for data in reads:
        connection.data_received(data)
        for _ in range(4):
            await asyncio.sleep(0)
    return recorder


def request(head, body):
    return head.replace(b"#", b"%d" % len(body)) + body


@given(conversations())
@example([request(USUAL.replace(b"POST", b"HEAD"), b"abc")] * 2)
@example([request(HEADS[5], b"abc"), request(HEADS[5], b"abcde")])
@example([request(HEADS[6], b"abc"), request(HEADS[6], b"abcde")])
@example([request(USUAL, b"abc") + b"PO", request(USUAL, b"abc")])
@example([request(USUAL, b"abc"), request(USUAL, b"abc") + START, request(USUAL, b"abc")])
@example([request(HEADS[1], b"abc"), START + b"content-l\r\n\r\nabc"])
def test_it_makes_no_difference(reads):
    assert asyncio.run(served(reads, remembers=True)).events == asyncio.run(served(reads, remembers=False)).events


def test_a_head_is_known_again_whatever_the_length_of_its_body():
    other = USUAL.replace(b"*/*", b"text/*")
    reads = [request(USUAL, b"abc"), request(other, b"abc"), request(USUAL, b"x" * 1000)]
    first, second, third = asyncio.run(served(reads, remembers=True)).heads
    assert first is third
    assert first is not second
