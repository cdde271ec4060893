"""Serves a request with an ASGI application. The dashboard is one; MCP does without, for speed."""

import asyncio
import logging

from starlette.types import ASGIApp, Message

from gateway.listeners.http.request import Request
from gateway.listeners.http.response import TEXT
from gateway.relay.request import INTERNAL_FAILURE

log = logging.getLogger("mcpgw")


async def serve(app: ASGIApp, request: Request) -> None:
    length = [] if request.length is None else [(b"content-length", b"%d" % request.length)]
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.1",
        "scheme": "http",
        "method": request.head.method.decode(),
        "path": request.head.path,
        "root_path": "",
        "query_string": request.head.query_string,
        "headers": [*request.head.headers.items(), *length],
        "server": request.source.address,
    }
    bridge, response = _Bridge(request), request.response
    try:
        await app(scope, bridge.receive, bridge.send)
    except Exception:
        log.exception("An HTTP request failed")
    response.whole(500, TEXT, INTERNAL_FAILURE.encode())
    if not response.has_ended:
        response.cut()


class _Bridge:
    _status: int
    _headers: bytes

    def __init__(self, request: Request) -> None:
        self._request = request
        self._response = request.response
        self._has_body = False
        self._done = asyncio.Event()
        self._response.when_done(self._done.set)

    async def receive(self) -> Message:
        if not self._has_body and (piece := await self._request.next_piece()) is not None:
            self._has_body = self._request.is_complete
            return {"type": "http.request", "body": piece, "more_body": not self._has_body}
        await self._done.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        response = self._response
        if message["type"] == "http.response.start":
            self._status = message["status"]
            self._headers = b"".join(_line(*each) for each in message.get("headers", ()))
        elif message.get("more_body"):
            response.begin(self._status, self._headers)
            response.write(message.get("body", b""))
            await response.wire.drained()
        elif response.has_begun:
            response.write(message.get("body", b""))
            response.end()
        else:
            response.whole(self._status, self._headers, message.get("body", b""))


def _line(name: bytes, value: bytes) -> bytes:
    line = b"%b: %b" % (name, value)
    if b"\r" in line or b"\n" in line:
        raise ValueError("A header has a line break.")
    # The response does its own framing.
    return b"" if name == b"content-length" else line + b"\r\n"
