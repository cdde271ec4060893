"""A legacy MCP server that costs almost nothing: `echo` answers with its `text`, repeated `times` times.

    echo.py --http PORT | --events PORT | [CATALOG]

With --events it answers with event streams, as the official SDKs do by default.
CATALOG is a JSON object of tool lists. All of them are listed after `echo`.
"""

import json
import os
import sys

ECHO = {
    "name": "echo",
    "description": "Repeat a text.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}, "times": {"type": "integer"}}},
}


def answer(body, tools):
    request = json.loads(body)
    if "id" not in request:
        return b""
    method, params = request["method"], request.get("params")
    if method == "tools/call":
        text = json.dumps(params["arguments"]["text"])[1:-1].encode() * params["arguments"]["times"]
        outcome = b'"result":{"content":[{"type":"text","text":"%b"}]}' % text
    elif method == "initialize":
        info = {"serverInfo": {"name": "echo", "version": "1"}, "capabilities": {"tools": {}}}
        outcome = b'"result":' + json.dumps({"protocolVersion": params["protocolVersion"], **info}).encode()
    elif method == "tools/list":
        outcome = b'"result":' + json.dumps({"tools": tools}).encode()
    elif method == "ping":
        outcome = b'"result":{}'
    else:
        outcome = b'"error":{"code":-32601,"message":"Method not found"}'
    request_id = request["id"]
    written_id = b"%d" % request_id if type(request_id) is int else json.dumps(request_id).encode()
    return b'{"jsonrpc":"2.0","id":%b,%b}\n' % (written_id, outcome)


def serve_stdio(catalog):
    tools = [ECHO]
    for number, listed in enumerate(catalog.values()):
        tools += [{**tool, "name": f"s{number}_{tool['name']}"} for tool in listed]
    rest = b""
    while data := os.read(0, 2**16):
        *lines, rest = (rest + data).split(b"\n")
        sys.stdout.buffer.write(b"".join([answer(line, tools) for line in lines]))
        sys.stdout.buffer.flush()


def as_events(body):
    event = b"event: message\r\ndata: %b\r\n\r\n" % body.rstrip()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    return b"%b%x\r\n%b\r\n0\r\n\r\n" % (head, len(event), event)


def serve_http(port, has_events):
    import asyncio

    import httptools
    import uvloop

    class Connection(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.parser = transport, httptools.HttpRequestParser(self)

        def data_received(self, data):
            self.parser.feed_data(data)

        def on_message_begin(self):
            self.body = b""

        def on_body(self, body):
            self.body += body

        def on_message_complete(self):
            is_post = self.parser.get_method() == b"POST"
            body = answer(self.body, [ECHO]) if is_post else b""
            if body and has_events:
                self.transport.write(as_events(body))
                return
            status = b"200 OK" if body else b"202 Accepted" if is_post else b"405 Method Not Allowed"
            head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % (status, len(body))
            self.transport.write(head + body)

    async def serve():
        server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port, backlog=2048)
        await server.serve_forever()

    uvloop.run(serve())


def read_catalog(paths):
    if not paths:
        return {}
    with open(paths[0], "rb") as file:
        return json.load(file)


if sys.argv[1:2] in (["--http"], ["--events"]):
    serve_http(int(sys.argv[2]), sys.argv[1] == "--events")
else:
    serve_stdio(read_catalog(sys.argv[1:]))
