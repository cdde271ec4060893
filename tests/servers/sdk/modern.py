"""The fixture server on the SDK's 2.x. It refuses `initialize`, so that a legacy client can reach it only by a bridge.

With --dual it takes the handshake too, as the SDK does by default; only lists and plain calls then work in that era.
"""

import json
import warnings

import features
import serving
from mcp import MCPError, types
from mcp.server import subscriptions
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPDeprecationWarning

REVISION = "2026-07-28"
CHANGES = {
    "tools": subscriptions.ToolsListChanged(),
    "prompts": subscriptions.PromptsListChanged(),
    "resources": subscriptions.ResourcesListChanged(),
}
CACHEABLE = [*features.LISTS, "resources/read"]


class State(features.State):
    def __init__(self, name):
        super().__init__(name)
        self.bus = subscriptions.InMemorySubscriptionBus()


class InputRequired(Exception):
    pass


class Call:
    RESOURCE_NOT_FOUND = -32602

    def __init__(self, context):
        self.context, self.method, self.params = context, context.method, context.params or {}
        self.state, self.session = context.lifespan_context, context.session
        self.progress, self.log = self.session.report_progress, self.session.send_log_message

    def seen(self):
        meta, request = self.params.get("_meta", {}), self.context.request
        return {
            "revision": self.context.protocol_version,
            "capabilities": meta.get("io.modelcontextprotocol/clientCapabilities"),
            "client": meta.get("io.modelcontextprotocol/clientInfo"),
            "headers": dict(request.headers) if request else {},
        }

    async def ask(self, rounds):
        answers = json.loads(self.params.get("requestState", "{}")) | self.params.get("inputResponses", {})
        if unanswered := next((requests for requests in rounds if requests.keys() - answers), None):
            raise InputRequired({"inputRequests": unanswered, "requestState": json.dumps(answers)})
        return answers

    async def changed(self, kind):
        await self.state.bus.publish(CHANGES[kind])

    async def updated(self, uri):
        await self.state.bus.publish(subscriptions.ResourceUpdated(uri))


async def handle(context, _params):
    try:
        result = await features.HANDLERS[context.method](Call(context))
    except InputRequired as needed:
        return {"resultType": "input_required", **needed.args[0]}
    except features.Refusal as refusal:
        raise MCPError(**refusal.error) from None
    hints = {"ttlMs": 0, "cacheScope": "private"} if context.method in CACHEABLE else {}
    return {"resultType": "complete", **hints, **result}


async def listen(context, params):
    state, uris = context.lifespan_context, params.notifications.resource_subscriptions or ()
    for uri in uris:
        state.note(f"{uri} subscribed")
    return await subscriptions.ListenHandler(state.bus)(context, params)


async def set_level(_context, _params):
    """Never called in this era, but the SDK declares the logging capability only when there is a handler."""
    return {}


async def intercept(context, call_next):
    if context.method == "initialize" and not options.dual:
        versions = {"supported": [REVISION], "requested": context.params["protocolVersion"]}
        raise MCPError(-32022, "Unsupported protocol version", versions)
    if context.method == "tools/call" and context.params.get("name") == "reply":
        return await handle(context, None)  # past the SDK's serializer, which drops unknown fields
    return await call_next(context)


warnings.simplefilter("ignore", MCPDeprecationWarning)
serving.parser.add_argument("--dual", action="store_true")
serving.parser.add_argument("--header", default="Region", help="the header in which `echo` wants its `region`")
options = serving.parser.parse_args()
features.REGION["x-mcp-header"] = options.header
server = Server(
    options.name,
    version="1",
    instructions=f"Use {options.name}.",
    lifespan=features.lifespan(State, options.name),
    get_tool_input_schema=features.input_schema,
    on_subscriptions_listen=listen,
    on_set_logging_level=set_level,
)
server.middleware.append(intercept)
for method in features.HANDLERS:
    server.add_request_handler(method, types.RequestParams, handle)
serving.serve(server, options, json_cancel_on_disconnect=True)
