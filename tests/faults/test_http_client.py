"""The client for remote servers, byte by byte: its connections, cookies, framing, bounds and proxies."""

import base64
import gzip
from urllib.parse import quote

import pytest

from tests.faults.bare import Bare, Proxy, framed
from tests.support.certificates import HOST, make_certificate
from tests.support.wire import error_code, text

pytestmark = pytest.mark.anyio
OK = b"HTTP/1.1 200 OK\r\n"
EVENTS = b"Content-Type: Text/Event-Stream\r\n"
GZIP = b"Content-Encoding: gzip\r\n"


@pytest.fixture
def bare():
    with Bare() as server:
        yield server


def add(rig, bare, login="", **keys):
    name = f"bare{bare.port}"
    rig.tables[name] = {"url": f"http://{login}127.0.0.1:{bare.port}/mcp?a=b%20c", **keys}
    rig.reload()
    return f"{name}#echo"


def chunked(*parts):
    return b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(b"%x \r\n%b\r\n" % (len(each), each) for each in parts)


async def test_instances_share_connections_and_keep_their_cookies_apart(rig, bare):
    tool, first, second = add(rig, bare), await rig.open(), await rig.open()
    cookies = b"Set-Cookie: who=first; Expires=Wed, 01 Jan 2200 00:00:00 GMT\r\nSet-Cookie: far=x; Path=/other\r\n"
    bare.answers.append(lambda reply: [framed(reply, cookies)])
    for client in (first, second, first, second):
        assert text(await client.call(tool)) == "done"
    assert [call.headers["cookie"] for call in bare.calls] == [None, None, "who=first", None]
    assert bare.calls[2].connection == bare.calls[3].connection

    bare.answers.append(lambda reply: [framed(reply, b"Set-Cookie: who=; Max-Age=0\r\n")])
    await first.call(tool), await first.call(tool)
    assert bare.calls[-1].headers["cookie"] is None


async def test_a_post_is_not_repeated_when_a_reused_connection_closes(rig, bare):
    tool, client = add(rig, bare), await rig.open()
    await client.call(tool)
    bare.answers.append(lambda _: [None])
    assert error_code(await client.call(tool)) == "outcome_unknown"
    assert text(await client.call(tool)) == "done"
    assert len(bare.calls) == 3 and bare.calls[0].connection == bare.calls[1].connection


async def test_a_response_too_many_is_not_given_to_the_next_call(rig, bare):
    tool, client = add(rig, bare), await rig.open()
    stray = framed(b'{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"stray"}}')
    bare.answers.append(lambda reply: [framed(reply) + stray[:30]])
    assert [text(await client.call(tool)) for _ in range(2)] == ["done", "done"]
    assert bare.calls[0].connection != bare.calls[1].connection


FRAMINGS = {
    "to the close": lambda reply: [b"HTTP/1.0 200 OK\r\n\r\n", reply, None],
    "bare line feeds": lambda reply: [framed(reply).replace(b"\r\n", b"\n")],
    "a folded header": lambda reply: [framed(reply, b"Content-Security-Policy: a;\r\n b\r\nX-Trace: \x1b\r\n")],
    "byte by byte": lambda reply: [bytes([byte]) for byte in framed(reply)],
    "after early hints": lambda reply: [b"HTTP/1.1 103 Early Hints\r\n%b\r\n" % GZIP, framed(reply)],
    "chunks and a trailer": lambda reply: [OK + chunked(reply[:9], reply[9:]) + b"0\r\n%b\r\n" % GZIP],
    "compressed": lambda reply: [framed(gzip.compress(reply + b" " * 10**6), GZIP)],
    "compressed events": lambda reply: [OK + EVENTS + GZIP + chunked(gzip.compress(b"data: %b\n\n" % reply))],
    "events that never end": lambda reply: [OK + EVENTS + chunked(b"data: %b\n\n" % reply)],
}


@pytest.mark.parametrize("answer", FRAMINGS.values(), ids=FRAMINGS)
async def test_every_framing_gives_the_result(rig, bare, answer):
    tool, client = add(rig, bare), await rig.open()
    bare.answers.append(answer)
    assert [text(await client.call(tool)) for _ in range(2)] == ["done", "done"]


FAULTS = {
    "bytes of headers": lambda _: [OK + b"".join(b"a%d: b\r\n" % number for number in range(10**5))],
    "repeated headers": lambda _: [OK + b"a: b\r\n" * 2000],
    "not HTTP/1.1": lambda _: [b"SSH-2.0-OpenSSH\r\n"],
    "middle of a response": lambda reply: [framed(reply)[:-1], None],
    "cannot be decompressed": lambda reply: [framed(reply, GZIP)],
    "max_message_mb": lambda _: [framed(gzip.compress(bytes(20 * 2**20)), GZIP)],
}


@pytest.mark.parametrize(("words", "answer"), FAULTS.items(), ids=FAULTS)
async def test_a_faulty_response_fails_its_call_alone(rig, bare, words, answer):
    rig.settings["max_message_mb"] = 1
    tool, client = add(rig, bare), await rig.open()
    bare.answers.append(answer)
    assert words in text(await client.call(tool))
    assert text(await client.call(tool)) == "done" and len(bare.calls) == 2


async def test_the_url_and_the_headers_arrive_as_written(rig, bare):
    tool = add(rig, bare, "me:p%40ss@", headers={"User-Agent": "mine", "X-Key": "k", "Content-Length": "1"})
    assert text(await (await rig.open()).call(tool)) == "done"
    _, target, headers, _ = bare.calls[0]
    assert (target, headers["host"]) == ("/mcp?a=b%20c", f"127.0.0.1:{bare.port}")
    assert (headers.get_all("user-agent"), headers["x-key"]) == (["mine"], "k")
    assert headers["authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_every_kind_of_proxy_carries_a_call_and_a_refusal_sends_none(project, scheme):
    make_certificate(project.folder, "tls")
    certificate = project.folder / "tls"
    project.write({"far": {"url": f"{scheme}://{HOST}:8443/mcp", "ca_file": "tls.pem"}})

    def call(proxy):
        env = project.env | {f"{scheme}_proxy": proxy}
        done = project.run("call", "far#echo", env=env, code=None)
        return done.stdout + done.stderr

    with Bare(certificate if scheme == "https" else None) as bare:
        for kind in ("http", "https", "socks5h"):
            with Proxy(bare, certificate if kind == "https" else None) as proxy:
                assert call(f"{kind}://{quote(Proxy.LOGIN, safe=':')}@127.0.0.1:{proxy.port}").strip() == "done"
                is_forwarded = scheme == "http" and kind != "socks5h"
                assert set(proxy.asked) == {f"http://{HOST}:8443/mcp" if is_forwarded else f"{HOST}:8443"}
                assert is_forwarded or "proxy-authorization" not in bare.calls[-1].headers
                said = call(f"{kind}://user:wrong-password@127.0.0.1:{proxy.port}")
                assert ("proxy refused" if kind == "socks5h" else "407") in said and "wrong-password" not in said
        assert len(bare.calls) == 3


def test_the_framing_that_a_proxy_names_does_not_end_its_tunnel(project):
    make_certificate(project.folder, "tls")
    project.write({"far": {"url": f"https://{HOST}:8443/mcp", "ca_file": "tls.pem"}})
    permission = b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"
    with Bare(project.folder / "tls") as bare, Proxy(bare, permission=permission) as proxy:
        env = project.env | {"https_proxy": f"http://{quote(Proxy.LOGIN, safe=':')}@127.0.0.1:{proxy.port}"}
        assert project.run("call", "far#echo", env=env).stdout.strip() == "done"
