import tracemalloc

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.properties import invariants
from transports.protocol.framing import Events, Lines

BOM = b"\xef\xbb\xbf"
cuts = st.lists(st.integers(0, 4000), max_size=12)
limits = st.sampled_from([1, 7, 300, 600, 10**6])
runs = st.integers(250, 700).map(lambda length: bytes(33 + place % 90 for place in range(length)))
words = [b"\n", b"\n\n", b"\r", b"\r\n", b"data:", b"data: ", b"data", b"event: ", b"id: ", b"retry: ", b":", b" ", BOM]
streams = st.lists(st.sampled_from(words) | st.binary(max_size=4) | runs, max_size=30).map(b"".join)


@given(streams, cuts, limits)
def test_lines_are_the_same_under_any_chunking(data, cuts, limit):
    invariants.check_lines(data, cuts, limit)


@given(streams, cuts, limits)
@example(b"data: a\r\n\r\n", [8, 8, 10], 300)
@example(b"data\ndata: a\n\n", [], 300)
@example(b"\n" + BOM + b"data: a\n\n", [], 300)
@example(BOM + b"data: " + b"a" * 300 + b"\n\n", [1], 300)
@example(b"id: 1\n\nid\n\n", [], 300)
@example(b"id: \0\n\n", [], 300)
@example(b"event: message\r\ndata: a\r\n\r\n" + BOM + b"data: b\n\n", [27], 300)
@example(b"event: other\ndata: a\n\n", [13], 300)
@example(b"data: a\ndata: b\n\n", [8], 300)
@example(b"data: ab\n\n", [], 1)
def test_events_follow_the_standard_under_any_chunking(data, cuts, limit):
    invariants.check_events(data, cuts, limit)


@given(st.lists(st.text(min_size=1).filter(lambda text: "\r" not in text)), st.sampled_from(["\n", "\r", "\r\n"]), cuts)
def test_events_come_out_as_they_were_written(texts, newline, cuts):
    stream = "".join("data: " + text.replace("\n", "\ndata: ") + "\n: a comment\n\n" for text in texts)
    seen = []
    events = Events(10**6, lambda _name, data, _whole: seen.append(data.decode()))
    for chunk in invariants.chunks(stream.replace("\n", newline).encode(), cuts):
        events.feed(chunk)
    assert seen == texts


@pytest.mark.parametrize("chunk", [b"data: " + b"x" * 2**16, b"data: " + b"x" * 2**16 + b"\n"], ids=["line", "lines"])
@pytest.mark.parametrize(
    "make", [lambda: Lines(2**18, len, len), lambda: Events(2**18, print)], ids=["lines", "events"]
)
def test_an_endless_message_takes_bounded_memory(make, chunk):
    reader = make()
    tracemalloc.start()
    for _ in range(1000):
        reader.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
