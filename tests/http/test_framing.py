"""HTTP/1.1 itself, as unusual clients speak it."""

import asyncio
import http.client
import json

import pytest

from gateway.listeners.http.connection import Connection
from gateway.listeners.http.known_heads import KnownHeads
from tests.support.raw_http import greeting
from transports.protocol.tasks import Soon

BODY = json.dumps(greeting()).encode()
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def head(token, *lines, version="1.1"):
    own = ["Host: localhost", f"Authorization: Bearer {token}", "Content-Type: application/json"]
    return "\r\n".join([f"POST /mcp HTTP/{version}", *own, *lines, "", ""]).encode()


def response_on(connection, method=None):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return response.status, response.headers, response.read()


@pytest.fixture(scope="module")
def token(served):
    return served.new_token("framing")


@pytest.mark.parametrize(
    "offer",
    [[], ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAA"]],
    ids=["plain", "offering HTTP/2"],
)
def test_a_body_may_come_apart_from_its_head(client, token, offer):
    connection = client.socket()
    for part in (head(token, f"Content-Length: {len(BODY)}", *offer), BODY[:9], BODY[9:]):
        connection.sendall(part)
        assert client.post(greeting()).status == 200  # by when the gateway has read that part
    assert "result" in json.loads(response_on(connection)[2])


def test_a_trailer_is_no_header(client, token):
    connection = client.socket()
    chunks = b"%x\r\n%b\r\n0\r\nOrigin: http://elsewhere.invalid\r\n\r\n" % (len(BODY), BODY)
    connection.sendall(head(token, "Transfer-Encoding: chunked") + chunks)
    assert response_on(connection)[0] == 200
    connection.sendall(HEALTH)
    assert response_on(connection)[0] == 200


def test_only_a_client_with_a_token_is_told_to_send_its_body(client, token):
    waiting = f"Content-Length: {len(BODY)}", "Expect: 100-continue"
    known, unknown = client.socket(), client.socket()
    known.sendall(head(token, *waiting))
    assert known.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    known.sendall(BODY)
    assert response_on(known)[0] == 200
    unknown.sendall(head("wrong", *waiting))
    assert response_on(unknown)[0] == 401
    assert unknown.recv(1) == b""


def test_the_unread_body_of_a_refused_request_is_not_taken_for_a_request(client):
    connection, body = client.socket(), HEALTH * 20_000
    connection.sendall(head("wrong", f"Content-Length: {len(body)}") + body)
    assert response_on(connection)[0] == 401
    connection.sendall(b"GET /nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert response_on(connection)[0] == 404


def test_a_client_of_http_1_0_gets_a_stream_that_ends_with_the_connection(client, token):
    connection = client.socket()
    connection.sendall(head(token, "Accept: text/event-stream", f"Content-Length: {len(BODY)}", version="1.0") + BODY)
    status, headers, body = response_on(connection)
    assert (status, headers["transfer-encoding"]) == (200, None)
    assert "result" in json.loads(body.partition(b"data: ")[2])


def test_head_gets_no_body(client):
    connection = client.socket()
    connection.sendall(HEALTH.replace(b"GET", b"HEAD") + HEALTH.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n"))
    with connection.makefile("rb") as both:
        said = both.read()
    assert (said.count(b"content-length: 3\r\n"), said.count(b"ok\n")) == (2, 1)


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01\x02\x00\x01",
        b"POST /mcp HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"POST /mcp HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
        b"GET http:// HTTP/1.1\r\n\r\n",
    ],
    ids=["TLS", "two framings", "two lengths", "no target"],
)
def test_what_is_not_http_is_refused_and_ends_the_connection(client, sent):
    connection = client.socket()
    connection.sendall(sent + HEALTH)
    assert response_on(connection)[0] == 400
    assert connection.recv(1) == b""


def test_a_head_of_thousands_of_repeated_names_is_refused(client, token):
    connection = client.socket()
    connection.sendall(head(token, *(f"{number // 2}:" for number in range(4000))))
    assert response_on(connection)[0] == 431


def test_a_repeated_head_meets_the_hosts_and_tokens_of_now(project):
    project.write(http={"port": 0, "allowed_hosts": ["gw.example"]})
    token = project.new_token("agent")
    by_address = head(token, f"Content-Length: {len(BODY)}") + BODY
    by_name = by_address.replace(b"localhost", b"gw.example")
    with project.start().http() as client:
        connection = client.socket()

        def statuses():
            for request in (by_name, by_name, by_address, by_address):
                connection.sendall(request)
                yield response_on(connection)[0]

        assert list(statuses()) == [200, 200, 200, 200]
        project.write(http={"port": 0}).run("reload")
        assert list(statuses()) == [403, 403, 200, 200]
        project.run("token", "revoke", "agent")
        assert list(statuses()) == [403, 403, 401, 401]


class Transport(asyncio.Transport):
    """A test cannot choose how a socket cuts a body into reads."""

    is_paused = False

    def is_closing(self):
        return False

    def pause_reading(self):
        self.is_paused = True

    def resume_reading(self):
        self.is_paused = False


def received(*reads):
    requests, transport = [], Transport({})
    connection = Connection(requests.append, set(), Soon(), KnownHeads())
    connection.connection_made(transport)
    for data in reads:
        connection.data_received(data)
    return requests[0], transport


@pytest.mark.anyio
async def test_after_a_large_body_it_listens_for_the_close_that_cancels_the_call():
    start, piece = head("any", "Content-Length: 200000"), bytes(100_000)
    assert received(start, piece)[1].is_paused
    assert not received(start, piece * 2)[1].is_paused


@pytest.mark.anyio
async def test_cookies_on_several_lines_stay_apart():
    request, _ = received(head("any", "Cookie: a=1", "Cookie: b=2", "Content-Length: 0"))
    assert request.head.header(b"cookie") == "a=1; b=2"


@pytest.mark.anyio
async def test_a_length_may_have_any_number_of_leading_zeros():
    request, _ = received(head("any", f"Content-Length: {len(BODY):05000}"), BODY)
    assert request.take() == BODY
