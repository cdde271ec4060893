"""The fixture server on the SDK's 1.x. With --revision it speaks that revision and no other."""

from typing import Any

import anyio
import features
import serving
from mcp import McpError, types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.shared import version
from mcp.shared.message import ServerMessageMetadata

LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]


def plain(model):
    return model.model_dump(by_alias=True, mode="json", exclude_unset=True) if model else {}


class State(features.State):
    def __init__(self, name):
        super().__init__(name)
        self.level = "info"
        State.newest = self
        self.subscriptions = set()


class Call:
    RESOURCE_NOT_FOUND = -32002

    def __init__(self, request):
        self.method, self.params = request.method, plain(request.params)
        self.context = server.request_context
        self.state, self.session, self.id = self.context.lifespan_context, self.context.session, self.context.request_id

    def seen(self):
        opening, request = plain(self.session.client_params), self.context.request
        return {
            "revision": options.revision or opening["protocolVersion"],
            "capabilities": opening["capabilities"],
            "client": opening["clientInfo"],
            "headers": dict(request.headers) if request else {},
        }

    async def progress(self, done, total, message):
        if (token := self.params.get("_meta", {}).get("progressToken")) is not None:
            await self.session.send_progress_notification(token, done, total, message, self.id)

    async def log(self, level, data):
        if LEVELS.index(level) >= LEVELS.index(self.state.level):
            await self.session.send_log_message(level, data, related_request_id=self.id)

    async def ask(self, rounds):
        answers = {}

        async def ask_one(key, request):
            if request["method"].startswith("notifications/"):
                await self.session.send_notification(types.Notification[dict[str, Any], str](**request), self.id)
                return
            message = types.Request[dict[str, Any] | None, str](method=request["method"], params=request.get("params"))
            related = ServerMessageMetadata(related_request_id=self.id)
            try:
                answers[key] = plain(await self.session.send_request(message, types.Result, metadata=related))
            except McpError as error:
                answers[key] = {"error": plain(error.error)}

        for requests in rounds:
            async with anyio.create_task_group() as group:
                for key, request in requests.items():
                    group.start_soon(ask_one, key, request)
        return answers

    async def changed(self, kind):
        await getattr(self.session, f"send_{kind.removesuffix('s')}_list_changed")()

    async def updated(self, uri):
        if uri in self.state.subscriptions:
            await self.session.send_resource_updated(uri)


async def subscribe(call):
    call.state.subscriptions.add(call.params["uri"])
    call.state.note(f"{call.params['uri']} subscribed")
    return {}


async def unsubscribe(call):
    call.state.subscriptions.discard(call.params["uri"])
    call.state.note(f"{call.params['uri']} unsubscribed")
    return {}


async def set_level(call):
    call.state.level = call.params["level"]
    return {}


async def roots_changed(_notification):
    """The SDK does not say in which session, so this is of use only on stdio."""
    State.newest.note("roots changed")


HANDLERS = {
    **features.HANDLERS,
    "resources/subscribe": subscribe,
    "resources/unsubscribe": unsubscribe,
    "logging/setLevel": set_level,
}


async def handle(request):
    try:
        # The model with no fields of its own keeps whatever it is given.
        return types.EmptyResult.model_validate(await HANDLERS[request.method](Call(request)))
    except features.Refusal as refusal:
        raise McpError(types.ErrorData(**refusal.error)) from None


class AnnouncingServer(Server):
    def get_capabilities(self, _notifications, experimental):
        capabilities = super().get_capabilities(NotificationOptions(True, True, True), experimental)
        capabilities.resources.subscribe = True
        return capabilities


serving.parser.add_argument("--revision")
options = serving.parser.parse_args()
if options.revision:
    version.SUPPORTED_PROTOCOL_VERSIONS[:] = [options.revision]
    types.LATEST_PROTOCOL_VERSION = options.revision

server = AnnouncingServer(options.name, "1", f"Use {options.name}.", lifespan=features.lifespan(State, options.name))
for request_type in types.ClientRequestType.__args__:
    if request_type.model_fields["method"].default in HANDLERS:
        server.request_handlers[request_type] = handle
server.notification_handlers[types.RootsListChangedNotification] = roots_changed
serving.serve(server, options)
