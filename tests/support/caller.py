"""An MCP client of any revision, on any link, that keeps all that it receives.

Every caller counts its request ids and progress tokens from 1, so that two of them always collide.
"""

import itertools
import threading
import uuid

from mcp_types import methods

from tests.support.wire import MODERN, PATIENCE

REVISIONS = {"legacy": "2025-11-25", "modern": MODERN}
EVERY_CAPABILITY = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {"listChanged": True}}
META = "io.modelcontextprotocol/"
CHANGES = {f"{kind}ListChanged": True for kind in ("tools", "prompts", "resources")}


class Caller:
    def __init__(self, link, revision, *, name="test", prefix="", capabilities=EVERY_CAPABILITY):
        self.link, self.prefix, self.capabilities = link, prefix, capabilities
        self.revision = REVISIONS.get(revision, revision)
        self.modern = self.revision == MODERN
        self.info = {"name": name, "version": "1"}
        self.mark = f"{name}-{uuid.uuid4().hex[:8]}"  # tests put it in whatever this caller causes
        self.received = []
        self._unread = []
        self._methods = {}
        self._ids = itertools.count(1)
        self._arrival = threading.Condition()
        self._log_level = {}
        self._listening = {}
        link.deliver = self._deliver

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.link.close()

    def open(self):
        if self.modern:
            self.server = self.result("server/discover")
            return self
        greeting = {"protocolVersion": self.revision, "capabilities": self.capabilities, "clientInfo": self.info}
        self.server = self.result("initialize", greeting)
        self.link.opened(self.revision)
        self.write(method="notifications/initialized")
        return self

    def write(self, **message):
        self.link.send({"jsonrpc": "2.0", **message})

    def send(self, method, params=None):
        request_id, params = next(self._ids), params or {}
        if self.modern:
            envelope = {"protocolVersion": MODERN, "clientCapabilities": self.capabilities, "clientInfo": self.info}
            stamp = {META + key: value for key, value in (envelope | self._log_level).items()}
            params = params | {"_meta": stamp | params.get("_meta", {})}
        self._methods[request_id] = method
        self.write(id=request_id, method=method, params=params)
        return request_id

    def until(self, wanted):
        """Take the first unread message that is `wanted`."""
        with self._arrival:
            found = self._arrival.wait_for(lambda: next(filter(wanted, self._unread), None), PATIENCE)
            assert found, f"it did not come. Unread: {str(self._unread)[:3000]}"
            self._unread.remove(found)
            return found

    def reply(self, request_id):
        return self.until(lambda message: "method" not in message and message.get("id") == request_id)

    def heard(self, method):
        return self.until(lambda message: message.get("method") == method).get("params", {})

    def all_heard(self, method):
        return [message.get("params", {}) for message in self.received if message.get("method") == method]

    def replies_to(self, request_id):
        return [message for message in self.received if "method" not in message and message.get("id") == request_id]

    def result(self, method, params=None):
        return self.result_of(self.send(method, params))

    def result_of(self, request_id):
        reply = self.reply(request_id)
        assert "result" in reply, reply
        return reply["result"]

    def error(self, method, params=None):
        reply = self.reply(self.send(method, params))
        assert "error" in reply, reply
        return reply["error"]

    def listed(self, method, key, field="name"):
        page = self.result(method)
        entries = list(page[key])
        while "nextCursor" in page:
            page = self.result(method, {"cursor": page["nextCursor"]})
            entries += page[key]
        return {entry[field]: entry for entry in entries}

    def tool(self, tool, /, **arguments):
        """The params of a call to a tool of the server that `prefix` names."""
        return {"name": self.prefix + tool, "arguments": arguments}

    def begin(self, tool, /, **arguments):
        return self.send("tools/call", self.tool(tool, **arguments))

    def call(self, tool, /, **arguments):
        return self.result_of(self.begin(tool, **arguments))

    def value(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result.get("isError"), result
        return result["structuredContent"]

    def journal(self, after=None):
        """What the fixture server noted about this caller, once it has noted `after` about it."""
        events = self.value("journal", after=after and f"{self.mark} {after}", about=self.mark)["events"]
        return [event.split()[-1] for event in events]

    def hold(self):
        """Begin a call that the server has for sure, and that stays open."""
        request_id = self.begin("hold", mark=self.mark)
        self.journal("held")
        return request_id

    def release(self, request_id):
        self.call("release", mark=self.mark)
        return self.result_of(request_id)

    def cancel(self, request_id):
        self.link.cancel(request_id, self.modern)

    def set_log_level(self, level):
        if self.modern:
            self._log_level = {"logLevel": level}
        else:
            self.result("logging/setLevel", {"level": level})

    def listen(self, **wanted):
        request_id = self.send("subscriptions/listen", {"notifications": wanted})
        granted = self.heard("notifications/subscriptions/acknowledged")
        assert granted["_meta"][META + "subscriptionId"] == request_id
        assert granted["notifications"] == wanted
        return request_id

    def listen_for_changes(self):
        if self.modern:
            self.listen(**CHANGES)

    def subscribe(self, uri):
        if self.modern:
            self._listening[uri] = self.listen(resourceSubscriptions=[uri])
        else:
            self.result("resources/subscribe", {"uri": uri})

    def unsubscribe(self, uri):
        if self.modern:
            self.cancel(self._listening.pop(uri))
        else:
            self.result("resources/unsubscribe", {"uri": uri})

    def check_received(self):
        """All that came fits this revision's schema, as the SDK has it, and no request was answered twice."""
        for message in list(self.received):
            if "method" in message:
                parse = methods.parse_server_request if "id" in message else methods.parse_server_notification
                parse(message["method"], self.revision, message.get("params"))
                continue
            assert len(self.replies_to(message["id"])) == 1
            method = self._methods[message["id"]]
            if "result" in message and not method.startswith("mcpgw/"):
                methods.validate_server_result(method, self.revision, message["result"])

    def _deliver(self, message):
        with self._arrival:
            self.received.append(message)
            self._unread.append(message)
            self._arrival.notify_all()
