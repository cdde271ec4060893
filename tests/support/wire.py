"""A bare JSON-RPC client, for tests that must see or send exact messages."""

import itertools
import json

PATIENCE = 40
MODERN = "2026-07-28"


def modern_meta(capabilities=None, **more):
    return {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": capabilities or {},
        **more,
    }


def text(result):
    return "".join(block.get("text", "") for block in result["content"])


def error_code(result):
    return result.get("_meta", {}).get("mcpgw/error", {}).get("code")


class Wire:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self.connection = connection
        self.lines = connection.makefile("rb")
        self.unread = []
        self._ids = itertools.count(1)

    def close(self):
        self.lines.close()
        self.connection.close()

    def write(self, **message):
        self.connection.sendall(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def send(self, method, params=None):
        request_id = next(self._ids)
        self.write(id=request_id, method=method, params=params or {})
        return request_id

    def until(self, wanted):
        """The first message that is `wanted`. The others stay in `unread`."""
        for message in self.unread:
            if wanted(message):
                self.unread.remove(message)
                return message
        while line := self.lines.readline():
            if wanted(message := json.loads(line)):
                return message
            self.unread.append(message)
        raise ConnectionError("the daemon closed the connection")

    def reply(self, request_id):
        return self.until(lambda message: "method" not in message and message.get("id") == request_id)

    def heard(self, method):
        return self.until(lambda message: message.get("method") == method)

    def request(self, method, params=None):
        return self.reply(self.send(method, params))

    def result(self, method, params=None):
        reply = self.request(method, params)
        assert "result" in reply, reply
        return reply["result"]

    def initialize(self, revision="2025-11-25", **capabilities):
        client = {"name": "test", "version": "1"}
        self.server = self.result(
            "initialize", {"protocolVersion": revision, "capabilities": capabilities, "clientInfo": client}
        )
        self.write(method="notifications/initialized")
        return self

    def call(self, tool, /, **arguments):
        return self.result("tools/call", {"name": tool, "arguments": arguments})

    def names(self):
        return [tool["name"] for tool in self.result("tools/list")["tools"]]
