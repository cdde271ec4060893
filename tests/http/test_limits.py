import asyncio
import contextlib
import http.client
import itertools
import json
import resource

import pytest

from gateway.listeners.http.principal import MAX_OPEN_RESPONSES, MAX_SESSIONS
from gateway.listeners.http.server import HttpServer
from tests.support import upstreams
from tests.support.project import alive, eventually, scripted
from tests.support.raw_http import call, greeting, rpc
from tests.support.wire import PATIENCE, text
from transports.http.head_limits import MAX_HEAD_BYTES

LIMIT = 2 * 2**20  # max_message_mb of the shared daemon


def limit_of(reply):
    return reply["error"]["data"]["mcpgw/error"]["code"]


def test_a_body_at_the_limit_passes_and_a_longer_one_is_refused_unread(client):
    session, body = client.session(), json.dumps(rpc("ping")).encode()
    assert session.post(body.ljust(LIMIT)).result() == {}
    answer = session.post(b"", {"Content-Length": LIMIT + 1})
    assert (answer.status, limit_of(answer.json())) == (413, "too_large")


def test_a_chunked_body_is_refused_before_its_end(client):
    chunk = b"%x\r\n%b\r\n" % (LIMIT + 1, b" " * (LIMIT + 1))
    assert client.post(chunk, {"Content-Length": None, "Transfer-Encoding": "chunked"}).status == 413


def test_an_sse_client_hears_of_its_oversized_request_on_the_stream(client):
    stream = client.sse()
    request = {"method": "tools/call", "params": {"name": "x" * 2 * LIMIT}, "jsonrpc": "2.0", "id": 7}
    assert stream.post(request).status == 413
    reply = next(message for message in stream.messages() if "method" not in message)
    assert (reply["id"], limit_of(reply)) == (7, "too_large")


def test_deep_nesting_is_refused(client):
    body = b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":%b}}' % (b"[" * 5000 + b"]" * 5000)
    assert limit_of(client.session().post(body).json()) == "too_large"


def test_endless_headers_are_refused(client):
    connection = client.socket()
    connection.sendall(b"GET /healthz HTTP/1.1\r\nPadding: ".ljust(MAX_HEAD_BYTES + 1, b"x"))
    assert connection.recv(12) == b"HTTP/1.1 431"


@pytest.mark.parametrize("size", [MAX_HEAD_BYTES + 1, 400_000, 4_000_000])
@pytest.mark.parametrize("line", [None, 1000], ids=["in one header", "in many"])
def test_whole_headers_past_the_limit_are_refused(client, size, line):
    def status(size):
        padding = b"a: ".ljust((line or size) - 2, b"x") + b"\r\n"
        connection = client.socket()
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n%b\r\n" % (padding * -(-size // len(padding))))
        return connection.recv(12)

    assert status(size) == b"HTTP/1.1 431"
    assert status(MAX_HEAD_BYTES - 2000) == b"HTTP/1.1 200"


def test_one_token_cannot_take_every_session(served, client):
    headers = {"Authorization": f"Bearer {served.new_token('greedy')}", "Content-Type": "application/json"}
    with contextlib.closing(http.client.HTTPConnection(client.address.netloc, timeout=PATIENCE)) as connection:

        def send(method, **more):
            connection.request(method, "/mcp", json.dumps(greeting()), headers | more)
            response = connection.getresponse()
            return response.status, response.getheader("mcp-session-id"), response.read()

        sessions = {send("POST")[1] for _ in range(MAX_SESSIONS)}
        assert len(sessions - {None}) == MAX_SESSIONS
        status, _, body = send("POST")
        assert (status, limit_of(json.loads(body))) == (429, "busy")
        assert client.post(greeting()).status == 200
        assert send("DELETE", **{"Mcp-Session-Id": sessions.pop()})[0] == 200
        assert send("POST")[0] == 200
    served.run("token", "revoke", "greedy")


def test_one_token_cannot_hold_every_connection(served, client):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4 * MAX_OPEN_RESPONSES), most_files))
    session = client.bearing(served.new_token("clinging")).session()
    streams = [session.send("GET", "/mcp") for _ in range(MAX_OPEN_RESPONSES)]
    assert {stream.status for stream in streams} == {200}
    refused = session.post(rpc("ping"))
    assert (refused.status, limit_of(refused.json())) == (429, "busy")
    assert client.post(greeting()).status == 200
    streams[0].close()
    eventually(lambda: session.post(rpc("ping")).status == 200)


@pytest.mark.anyio
async def test_a_connection_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("gateway.listeners.http.connection.MAX_CONNECTIONS", 2)
    server, writers, statuses = HttpServer(lambda request: request.response.whole(200), "127.0.0.1", 0), [], []
    for request in (b"GET / HTTP/1.1\r\n\r\n",) * 2 + (b"",):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(request)
        writers.append(writer)
        statuses.append((await reader.readline()).split()[1])
    assert statuses == [b"200", b"200", b"503"]
    for writer in writers:
        writer.close()
    await server.close()


def test_a_reader_that_is_behind_misses_progress_but_gets_its_reply(client):
    flood = call("old__work", mark="x" * 500_000, steps=60)
    flood["params"]["_meta"] = {"progressToken": 1}
    session = client.session()
    answer = session.post(flood)
    assert answer.status == 200
    # The id is free again once the call has ended.
    eventually(lambda: "result" in session.post({**rpc("ping"), "id": flood["id"]}).json())
    *progress, reply = answer.messages()
    assert 0 < len(progress) < 60
    assert reply["id"] == flood["id"] and not reply["result"].get("isError")


def test_a_reader_that_is_far_behind_is_cut_off_alone(project):
    # A server of its own, since its journal keeps each mark.
    servers = {"new": upstreams.stdio("modern", shared=True)}
    with project.write(servers, http={"port": 0, "auth": "none"}, gateway={"max_message_mb": 2}).http() as client:
        stream, bystander, mark = client.sse(), client.session(), "x" * 1_000_000
        bystander.post(call("new__echo")).result()
        for _ in range(45):  # each reply has the mark twice, so that together they pass 64 MiB
            assert stream.post(call("new__hold", mark=mark)).status == 202
            bystander.post(call("new__echo")).result()  # or the server's own queue would fill
        bystander.post(call("new__release", mark=mark)).result()
        eventually(lambda: stream.post(rpc("ping")).status == 404)
        assert text(bystander.post(call("new__big", size=5)).result()) == "xxxxx"


def test_requests_cannot_be_pipelined_without_end(client):
    connection, request = client.socket(), b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    connection.sendall(request * 3)
    with connection.makefile("rb") as lines:
        assert len(list(itertools.islice(filter(b"ok\n".__eq__, lines), 3))) == 3
        connection.sendall(request * 1000)
        with contextlib.suppress(ConnectionResetError):
            assert lines.read().count(b"ok\n") < 1000


def test_an_idle_session_expires_with_its_instance_and_a_listening_one_stays(project):
    project.write({"quick": scripted(idle_timeout=600)}, http={"port": 0, "auth": "none"}, gateway={"idle_timeout": 2})
    with project.http() as client:
        listening = client.session()
        listening.listen()
        vanished = client.session()
        pid = json.loads(text(vanished.post(call("quick__echo")).result()))["pid"]
        eventually(lambda: not alive(pid))
        assert vanished.post(rpc("ping")).status == 404
        assert listening.post(rpc("ping")).result() == {}


@pytest.mark.anyio
@pytest.mark.parametrize(
    "sent",
    [b"", b"GET / HTTP/1.1\r\nHos", b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n{", b"GET /big HTTP/1.1\r\n\r\n"],
    ids=["silent", "half a head", "half a body", "never reads"],
)
async def test_a_stalled_client_is_cut_off_and_one_that_waits_is_not(sent):
    arrived = asyncio.Queue()

    def handle(request):
        if request.head.path == "/wait":
            arrived.put_nowait(request)
        else:
            request.response.whole(200, body=b"x" * 30 * 2**20)

    server = HttpServer(handle, "127.0.0.1", 0, stall_seconds=0.3)
    async with asyncio.timeout(PATIENCE):
        patient_reader, patient = await asyncio.open_connection("127.0.0.1", server.port)
        # The second time its head is known, and comes after a stray line break.
        for is_last in (False, True):
            patient.write(b"POST /wait HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}")
            waiting = await arrived.get()
            if not is_last:
                waiting.response.whole(204)
                await patient_reader.readuntil(b"\r\n\r\n")
                waiting.source.data_received(b"\r\n")
        _, stalled = await asyncio.open_connection("127.0.0.1", server.port)
        stalled.write(sent)
        for count in (2, 1):
            while len(server.connections) != count:
                await asyncio.sleep(0.01)
        waiting.response.whole(200)
        assert await patient_reader.readline() == b"HTTP/1.1 200 OK\r\n"
    patient.close(), stalled.close()
    await server.close()
