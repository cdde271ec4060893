"""Bare MCP clients on file descriptors, light enough that the gateway is what gets measured."""

import contextlib
import itertools
import os
import select
import socket
import time
from urllib.parse import urlsplit

import httptools
from msgspec import json

from tests.support.wire import MODERN, modern_meta

LEGACY = "2025-11-25"
PATIENCE = 120
FRESH_SECONDS = 3  # the peers close a connection that has been idle for 5
ids = itertools.count(1)  # unique across clients, so that a crossed reply shows


class Failed(Exception):
    """A reply was wrong, or did not come."""


class Client:
    """A subclass gives `fileno`, `write`, `close`, and `feed`, which turns bytes into whole messages."""

    meta = None

    def freshen(self):
        """Make ready for use after a pause."""

    def read(self):
        try:
            data = os.read(self.fileno(), 2**18)
        except ConnectionError:
            data = b""
        if not data:
            raise Failed("it closed the connection")
        return self.feed(data)

    def next_messages(self):
        waiting = select.poll()
        waiting.register(self, select.POLLIN)
        while waiting.poll(PATIENCE * 1000):
            if messages := self.read():
                return messages
        raise Failed(f"no reply in {PATIENCE} s")

    def send(self, method, params=None):
        request_id, params = next(ids), params or {}
        if self.meta:
            params = {**params, "_meta": self.meta}
        body = json.encode({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        self.write(body, method, params.get("name"))
        return request_id

    def result(self, request_id):
        while True:
            for message in map(json.decode, filter(None, self.next_messages())):
                if "method" not in message:
                    if message.get("id") != request_id or "error" in message or message["result"].get("isError"):
                        raise Failed(str(message)[:300])
                    return message["result"]

    def request(self, method, params=None):
        return self.result(self.send(method, params))

    def greet(self):
        client = {"name": "benchmark", "version": "1"}
        return self.send("initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client})

    def initialize(self, greeting=None):
        self.result(greeting or self.greet())
        self.notify("notifications/initialized")
        return self

    def notify(self, method):
        self.write(json.encode({"jsonrpc": "2.0", "method": method}), method, None)


class LineClient(Client):
    """On a socket or on a child's pipes."""

    def __init__(self, source, sink, close):
        self.fileno, self._sink, self.close = source.fileno, sink.fileno(), close
        self._partial = bytearray()

    def write(self, body, _method, _name):
        os.write(self._sink, body + b"\n")

    def feed(self, data):
        if b"\n" not in data:
            self._partial += data
            return ()
        lines = data.split(b"\n")
        if self._partial:
            self._partial += lines[0]
            lines[0] = self._partial
        self._partial = bytearray(lines.pop())
        return lines


class HttpClient(Client):
    """Streamable HTTP on one kept-alive connection, with one request at a time."""

    def __init__(self, url, headers=(), *, modern=False, session=None):
        parts = urlsplit(url)
        self._address = parts.hostname, parts.port
        self._connect()
        self.meta = modern_meta() if modern else None
        self.session = None
        self._owns_session = session is None
        fields = {
            "Host": parts.netloc,
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": MODERN if modern else LEGACY,
            **dict(headers),
        }
        self._head = (f"{parts.path} HTTP/1.1\r\n" + "".join(f"{k}: {v}\r\n" for k, v in fields.items())).encode()
        self._parser = httptools.HttpResponseParser(self)
        self._chunks, self._done = [], []
        if session:
            self.on_header(b"mcp-session-id", session)

    def _connect(self):
        self._socket = socket.create_connection(self._address)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.fileno, self._used = self._socket.fileno, time.monotonic()

    def freshen(self):
        if time.monotonic() - self._used > FRESH_SECONDS:
            self._socket.close()
            self._connect()

    def write(self, body, method, name):
        changing = self._changing_headers(method, name)
        self._socket.sendall(b"POST %b%bContent-Length: %d\r\n\r\n%b" % (self._head, changing, len(body), body))

    def _changing_headers(self, method, name):
        if not self.meta:
            return b""
        return f"Mcp-Method: {method}\r\n".encode() + (f"Mcp-Name: {name}\r\n".encode() if name else b"")

    def notify(self, method):
        super().notify(method)
        self.next_messages()

    def feed(self, data):
        self._parser.feed_data(data)
        done, self._done = self._done, []
        return done

    def close(self):
        with contextlib.suppress(OSError, Failed):
            if self.session and self._owns_session:
                self.freshen()
                self._socket.sendall(b"DELETE %b\r\n" % self._head)
                self.next_messages()
        self._socket.close()

    def on_header(self, name, value):
        if not self.session and name.lower() == b"mcp-session-id":
            self.session = value
            self._head += b"Mcp-Session-Id: %b\r\n" % value

    def on_body(self, chunk):
        self._chunks.append(chunk)

    def on_message_complete(self):
        body, self._chunks, self._used = b"".join(self._chunks), [], time.monotonic()
        if (status := self._parser.get_status_code()) >= 300:
            refusal = {"error": f"HTTP {status}: {body[:200].decode(errors='replace')}"}
            self._done.append(json.encode(refusal))
        elif body[:1] in (b"{", b""):
            self._done.append(body)
        else:
            self._done += [line[5:] for line in body.splitlines() if line.startswith(b"data:") and line[5:].strip()]


class NumberingClient(HttpClient):
    """No two of its requests have the same head, as behind a proxy that numbers them."""

    def _changing_headers(self, method, name):
        return super()._changing_headers(method, name) + b"X-Request-Id: %d\r\n" % next(ids)
