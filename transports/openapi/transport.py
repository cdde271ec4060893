"""Answers MCP for an HTTP API, as a stateless server. A call is one request, made as those to any remote server are."""

import asyncio
import functools
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from msgspec import DecodeError, Raw, json

from transports.http.client.connection import Response
from transports.http.client.fetch import Fetch
from transports.http.client.site import Endpoint, Site
from transports.http.network import Network
from transports.openapi import result
from transports.openapi.loader import Loaded, Loader
from transports.openapi.model import Job, Json, Plan, origin_of
from transports.openapi.request import Writer
from transports.openapi.sources import Sources
from transports.openapi.styles import BadArguments
from transports.protocol import revisions
from transports.protocol.failure import Failure, TooLarge
from transports.protocol.messages import Fields, Id, Message, encode, error_reply, read, request_id_of, result_reply
from transports.protocol.tasks import spawn, spawn_around
from transports.protocol.transport import TRAITS, UNSERVED, Receiver, Transport, TransportOptions

_PAGE_BYTES = 2**18
_LONGEST_BODY_ON_THE_LOOP = 2**16
_PING_SECONDS = 0.5
# These come from a login, a limit or a proxy, and mean what they mean for any server.
_REFUSALS = (401, 429, 502, 504)
_MOST_UNSERVED = 1000
_LONGEST_REASON = 400
_decode_plan = functools.lru_cache(maxsize=256)(json.Decoder(Plan).decode)


class _Call(Fetch):
    def follows(self, response: Response) -> bool:
        """Any other redirect is the call's result: the API may have acted, and other origins get no credentials."""
        here = str(self.site.requests.url_of(self.target))
        stays = origin_of(urljoin(here, response.header(b"location"))) == origin_of(here)
        return stays and (self.method == "GET" or response.status in (307, 308))


class OpenApi(Transport):
    kind = "openapi"
    traits = TRAITS[kind]

    def __init__(
        self,
        location: str,
        endpoint: Endpoint,
        anonymous: Network,
        loader: Loader,
        options: TransportOptions,
        slashes: Iterable[str] = (),
    ) -> None:
        """The `url` of `endpoint` is empty if the document is to give it."""
        self._endpoint = endpoint
        self._loader = loader
        self._options = options
        self._sources = Sources(location, endpoint, anonymous, options)
        self._job = Job(
            location,
            origin_of(endpoint.url) if endpoint.url else None,
            frozenset(map(str.lower, endpoint.headers)),
            frozenset(name for name, _ in parse_qsl(urlsplit(endpoint.url).query)),
            frozenset(slashes),
        )
        self._url = ""
        self._has_listed = False
        self._answers: dict[Id, asyncio.Task[None]] = {}

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        pinging = spawn(self._ping_while_compiling())
        try:
            await self._load()
        finally:
            pinging.cancel()

    def send(self, message: Message, tool: Raw | None = None) -> None:
        request_id = request_id_of(message)
        if request_id is None:
            return
        if message.method == "tools/call":
            self._endpoint.pause.check()
        reply = self._reply(request_id, message.method or "", message.params or {})
        self._answers[request_id] = spawn_around(self._deliver(request_id, reply), reply)

    def abandon(self, request_id: Id) -> bool:
        if answer := self._answers.pop(request_id, None):
            answer.cancel()
        return True

    async def shows_life(self) -> bool:
        return self._loader.is_compiling

    async def close(self) -> None:
        for request_id in list(self._answers):
            self.abandon(request_id)

    async def _ping_while_compiling(self) -> None:
        """A list waits for a server that is at work, and not for one that is silent."""
        while True:
            await asyncio.sleep(_PING_SECONDS)
            if self._loader.is_compiling:
                self._receiver.received(encode(Message("2.0", 0, "ping")))

    async def _load(self) -> None:
        try:
            loaded = await self._loader.load(self._job, self._sources)
        except Failure as failure:
            text = f"its OpenAPI document cannot be used: {self._options.mask(failure.message)}"
            raise Failure("needs_login" if failure.code == "needs_login" else "unavailable", text) from None
        url = self._endpoint.url or loaded.api.url or ""
        if url != self._url:
            self._site = Site(replace(self._endpoint, url=url), self._options)
            self._site.has_greeted = True
            self._url = url
        self._loaded: Loaded = loaded
        self._writer = Writer(url, self._endpoint.headers, loaded.routes)

    async def _deliver(self, request_id: Id, reply: Coroutine[Any, Any, Message]) -> None:
        try:
            data = encode(await reply)
        except Exception as error:
            self._receiver.request_failed(request_id, self._site.failure_of(error))
        else:
            self._receiver.received(data, request_id)
        finally:
            self._answers.pop(request_id, None)

    async def _reply(self, request_id: Id, method: str, params: Fields) -> Message:
        answer: Json
        if method == "tools/call":
            name = read(params, "name", str)
            if name not in self._loaded.by_name:
                return error_reply(request_id, revisions.INVALID_PARAMS, f"The document has no operation `{name}`")
            answer = await self._call(name, params.get("arguments"))
        elif method == "tools/list":
            answer = await self._page(read(params, "cursor", str))
        elif method == "server/discover":
            answer = {"supportedVersions": revisions.MODERN, "capabilities": {"tools": {}}}
            answer["_meta"] = {revisions.META_SERVER: self._info()}
        else:
            return error_reply(request_id, revisions.METHOD_NOT_FOUND, "Method not found")
        return result_reply(request_id, answer | {"resultType": "complete"})

    def _info(self) -> Json:
        api = self._loaded.api
        info: Json = {"name": api.title, "version": api.version}
        if unserved := list(api.unserved.items())[:_MOST_UNSERVED]:
            info[UNSERVED] = {label: self._options.mask(reason)[:_LONGEST_REASON] for label, reason in unserved}
        return info

    async def _page(self, cursor: str | None) -> Json:
        if cursor is None and self._has_listed:
            await self._load()
        self._has_listed = True
        operations = self._loaded.api.operations
        position = int(cursor or 0)
        tools: list[Raw] = []
        room = _PAGE_BYTES
        while position < len(operations) and room > 0:
            tools.append(Raw(operations[position].tool))
            room -= len(tools[-1])
            position += 1
        page: Json = {"tools": tools}
        if position < len(operations):
            page["nextCursor"] = str(position)
        if seconds := self._loaded.seconds:
            page["ttlMs"] = seconds * 1000
        return page

    async def _call(self, name: str, arguments: object) -> Json:
        operation = self._loaded.by_name[name]
        plan = _decode_plan(operation.plan)
        try:
            given = json.decode(json.encode(arguments), type=dict[str, Raw] | None)
            request = self._writer.write(operation, plan, given or {})
        except (BadArguments, DecodeError) as reason:
            return result.error(f"The request was not sent: {reason}.")
        call = _Call(self._site, operation.method, *request)
        # The head of a HEAD may promise a body, which never comes.
        response = await call.run(is_enough=lambda: operation.method == "HEAD")
        self._site.note_pause(response)
        if response.status in _REFUSALS:
            raise self._site.refusal(response)
        if response.body is None and response.status < 300:
            raise TooLarge(self._options.max_message_bytes)
        convert = functools.partial(result.of, response, plan, f"openapi:{name}", self._options.mask)
        if len(response.body or b"") > _LONGEST_BODY_ON_THE_LOOP:
            return await asyncio.to_thread(convert)
        return convert()
