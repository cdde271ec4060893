"""The targets of scripts/fuzz. Each turns any bytes into a case for invariants.py."""

import sys

from tests.properties import invariants

LIMITS = (1, 7, 40, 300, 10**6)


def refs(data):
    text = data.decode(errors="replace")
    invariants.check_ref(text)
    pattern, *names = text.split(" ")
    invariants.check_matching(pattern, names)


def framing(data):
    """The first byte picks the limit, the next four the cuts, and the rest is the stream."""
    limit, cuts, stream = LIMITS[sum(data[:1]) % len(LIMITS)], data[1:5], data[5:]
    invariants.check_lines(stream, cuts, limit)
    invariants.check_events(stream, cuts, limit)


TARGETS = {"refs": refs, "framing": framing, "messages": invariants.check_message}
SEEDS = {
    "refs": [b"!crewai-amp:git#list_* list_a", b"https://user:key@host/mcp?a=b#getSum get-sum", b"[!a-c]? Ab b_"],
    "framing": [b"\3\1\2\3\4\xef\xbb\xbfevent: a\r\nid: 1\rretry: 5\ndata: x\ndata\n: y\n\n" + b"data: " + b"z" * 320],
    "messages": [
        b'{"jsonrpc":"2.0","id":"a","method":"m","params":{"a":[1.0,"\\ud83d\\ude00\\n",{"b":null}]}}',
        b'[{"result":{"a":true},"jsonrpc":"2.0","id":-1}]',
        b'{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"\xc3\xa9"}}',
    ],
}

if __name__ == "__main__":
    from pathlib import Path

    import atheris

    _, name, corpus, *flags = sys.argv
    for number, seed in enumerate(SEEDS[name]):
        Path(corpus, f"seed-{number}").write_bytes(seed)
    atheris.instrument_all()
    atheris.Setup([sys.argv[0], corpus, *flags], TARGETS[name])
    atheris.Fuzz()
