"""The client's end of each transport, bare, so that a test sees every message that arrives.

A link hands what arrives to `deliver`, on a thread of its own.
"""

import contextlib
import http.client
import json
import socket
import subprocess
import threading
from urllib.parse import urlsplit

from tests.support.wire import PATIENCE

REVISION_KEY = "io.modelcontextprotocol/protocolVersion"


def in_background(read, *arguments):
    def until_closed():
        with contextlib.suppress(OSError, http.client.IncompleteRead):
            read(*arguments)

    threading.Thread(target=until_closed, daemon=True).start()


def hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def events(response):
    """The data of each server-sent event. Every server here writes it on one line."""
    for line in response:
        if line.startswith(b"data:") and line.endswith(b"\n") and line[5:].strip():
            yield line[5:].strip().decode()


class Link:
    deliver = None

    def opened(self, revision):
        """The legacy handshake has been answered."""

    def cancel(self, request_id, _modern):
        self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}})

    def _read(self, stream, split=iter):
        with stream:
            for text in split(stream):
                self.deliver(json.loads(text))


class SocketLink(Link):
    def __init__(self, connection):
        connection.settimeout(None)
        self._connection = connection
        in_background(self._read, connection.makefile("rb"))

    def send(self, message):
        self._connection.sendall(json.dumps(message).encode() + b"\n")

    def close(self):
        hang_up(self._connection)


class StdioLink(Link):
    def __init__(self, argv, **popen):
        self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **popen)
        in_background(self._read, self._process.stdout)

    def send(self, message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()


class HttpBase(Link):
    def __init__(self, url, headers=None):
        self._url = urlsplit(url)
        self.headers = {"accept": "application/json, text/event-stream", **(headers or {})}
        self._sockets = []

    def close(self):
        for each in self._sockets:
            hang_up(each)

    def _begin(self, method, message=None, headers=None, path=None):
        connection = http.client.HTTPConnection(self._url.netloc)
        headers = {**self.headers, **({"content-type": "application/json"} if message else {}), **(headers or {})}
        connection.request(method, path or self._url.path, message and json.dumps(message).encode(), headers)
        self._sockets.append(connection.sock)
        return connection

    def _expect(self, status, connection):
        response = connection.getresponse()
        assert response.status == status, (response.status, response.read())
        return response


class SseLink(HttpBase):
    def __init__(self, url, headers=None):
        super().__init__(url, headers)
        stream = self._expect(200, self._begin("GET"))
        self._endpoint = next(events(stream))
        in_background(self._read, stream, events)

    def send(self, message):
        self._expect(202, self._begin("POST", message, path=self._endpoint)).close()


class HttpLink(HttpBase):
    """Streamable HTTP. `statuses` has the HTTP status of each request, by its id."""

    def __init__(self, url, headers=None):
        super().__init__(url, headers)
        self.statuses = {}
        self._socket_of = {}

    def opened(self, revision):
        self.headers["mcp-protocol-version"] = revision
        in_background(self._read, self._expect(200, self._begin("GET")), events)

    def send(self, message):
        connection = self._begin("POST", message, self._routing_headers(message))
        if "id" in message and "method" in message:
            self._socket_of[message["id"]] = connection.sock
            in_background(self._read_reply, message["id"], connection)
        else:
            self._expect(202, connection).close()

    def cancel(self, request_id, modern):
        self.close_stream(request_id) if modern else super().cancel(request_id, modern)

    def close_stream(self, request_id):
        hang_up(self._socket_of[request_id])

    def close(self):
        if "mcp-session-id" in self.headers:
            self._begin("DELETE").getresponse().close()
            del self.headers["mcp-session-id"]
        super().close()

    def _routing_headers(self, message):
        params = message.get("params", {})
        revision = params.get("_meta", {}).get(REVISION_KEY)
        headers = {
            "mcp-protocol-version": revision,
            "mcp-method": message.get("method"),
            "mcp-name": params.get("name") or params.get("uri"),
            "mcp-param-region": params.get("arguments", {}).get("region"),  # as the fixture's `echo` asks
        }
        return {name: value for name, value in headers.items() if revision and value and name not in self.headers}

    def _read_reply(self, request_id, connection):
        response = connection.getresponse()
        self.statuses[request_id] = response.status
        if session := response.headers["mcp-session-id"]:
            self.headers["mcp-session-id"] = session
        is_stream = response.headers.get_content_type() == "text/event-stream"
        self._read(response, events if is_stream else lambda body: [body.read()])
