"""Turns a resolved server into a connection whose handshake is done: secrets, transport, era."""

import asyncio
import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Protocol
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary, WeakValueDictionary

from gateway.pool.credentials import Credentials
from gateway.pool.network import network_of
from gateway.servers.document import document_file
from gateway.servers.resolved import Resolved
from gateway.servers.server import Server
from gateway.servers.servers import Servers
from registry.config.schema import ServerSettings
from transports import handshake
from transports.handshake import Verdict
from transports.http.retry_after import Pause
from transports.peer import Listener, Peer
from transports.protocol import revisions
from transports.protocol.client_info import ClientInfo
from transports.protocol.failure import Failure
from transports.protocol.transport import Transport, TransportOptions
from transports.stdio import job
from transports.stdio.process import Command, Stdio
from transports.stdio.reaper import Reaper

if TYPE_CHECKING:
    from transports.http.client.dialing import Path
    from transports.http.client.pool import Pool
    from transports.http.client.site import Endpoint
    from transports.http.network import Network
    from transports.openapi.loader import Loader

# Each transport to try, and how to make one.
_Ways = dict[type[Transport], Callable[[], Transport]]


class Verdicts(Protocol):
    """Remembers what each server's last handshake found out."""

    def verdict(self, resolved: Resolved) -> Verdict | None: ...

    def set_verdict(self, resolved: Resolved, verdict: Verdict) -> None: ...


class Connector:
    def __init__(self, servers: Servers, credentials: Credentials, verdicts: Verdicts, reaper: Reaper) -> None:
        self._servers = servers
        self._credentials = credentials
        self._verdicts = verdicts
        self._reaper = reaper
        self._pauses: WeakValueDictionary[str, Pause] = WeakValueDictionary()
        self._http_pools: WeakValueDictionary[Path, Pool] = WeakValueDictionary()
        self._loaders: WeakKeyDictionary[Server, Loader] = WeakKeyDictionary()

    async def connect(self, resolved: Resolved, client: ClientInfo, listener: Listener) -> Peer:
        settings = await self._credentials.expand(resolved)
        options = TransportOptions(self._servers.settings.max_message_bytes, resolved.mask, resolved.log)
        # Only in the legacy era can a tool ask in mid-call, and the gateway bridges that to clients of both.
        wish = revisions.LATEST_LEGACY if settings.shared else client.revision
        protocol = "modern" if settings.openapi else settings.protocol
        client = replace(client, revision=_revision(protocol, wish))
        if settings.openapi:
            ways = await self._api(resolved, settings, options)
        elif settings.url:
            network = await asyncio.to_thread(
                network_of, settings, resolved.server.definition.folder, resolved.inherited
            )
            ways = self._remote(resolved, settings, network, options)
        else:
            ways = {Stdio: await self._local(resolved, settings, options)}
        peer, verdict = await handshake.connect(
            lambda transport: Peer(ways[transport](), options, client, listener),
            list(ways),
            wish="modern" if client.modern else "legacy",
            pinned=protocol != "auto",
            known=self._verdicts.verdict(resolved),
            seconds=resolved.server.connect_timeout,
        )
        self._verdicts.set_verdict(resolved, verdict)
        return peer

    async def run(self, resolved: Resolved, seconds: float) -> None:
        """Runs its command to the end, with no handshake. Raises Failure."""
        settings = await self._credentials.expand(resolved)
        options = TransportOptions(self._servers.settings.max_message_bytes, resolved.mask, resolved.log)
        new_process = await self._local(resolved, settings, options)
        await job.run(new_process(), seconds)

    async def _local(
        self, resolved: Resolved, settings: ServerSettings, options: TransportOptions
    ) -> Callable[[], Stdio]:
        command = self._command(resolved, settings)
        if not settings.sandbox:
            return functools.partial(Stdio, command, options, self._reaper)
        from gateway.pool.sandboxing import Sandboxing

        sandboxing = await asyncio.to_thread(Sandboxing, self._servers, resolved, settings.sandbox, command)
        return functools.partial(sandboxing.transport, options, self._reaper)

    def _command(self, resolved: Resolved, settings: ServerSettings) -> Command:
        return Command(
            os.path.expanduser(settings.command or ""),
            settings.args,
            resolved.process_environment(settings),
            resolved.cwd(settings),
            resolved.umask,
        )

    def _remote(
        self, resolved: Resolved, settings: ServerSettings, network: "Network", options: TransportOptions
    ) -> _Ways:
        from transports.http.sse import Sse
        from transports.http.streamable import StreamableHttp

        endpoint = self._endpoint(resolved, settings, network)
        return {
            transport: functools.partial(transport, endpoint, options)
            for transport in (StreamableHttp, Sse)
            if settings.transport in (None, transport.kind)
        }

    async def _api(self, resolved: Resolved, settings: ServerSettings, options: TransportOptions) -> _Ways:
        folder = resolved.server.definition.folder
        network = await asyncio.to_thread(network_of, settings, folder, resolved.inherited)
        without_certificate = settings.model_copy(update={"client_cert": None, "client_key": None})
        anonymous = await asyncio.to_thread(network_of, without_certificate, folder, resolved.inherited)
        await asyncio.to_thread(importlib.import_module, "transports.openapi.transport")
        from transports.openapi.loader import Loader
        from transports.openapi.transport import OpenApi

        file = document_file(settings, folder)
        location = PurePath(file).as_uri() if file else _checked(settings.openapi or "", "openapi")
        endpoint = self._endpoint(resolved, settings, network)
        loader = self._loaders.setdefault(resolved.server, Loader())
        return {OpenApi: functools.partial(OpenApi, location, endpoint, anonymous, loader, options, settings.slashes)}

    def _endpoint(self, resolved: Resolved, settings: ServerSettings, network: "Network") -> "Endpoint":
        from transports.http.client.site import Endpoint

        return Endpoint(
            "" if settings.url is None else _checked(settings.url, "url"),
            settings.all_headers,
            network,
            resolved.server.connect_timeout,
            self._credentials.login(resolved, settings) if settings.url else None,
            self._pauses.setdefault(resolved.key, Pause()),
            self._http_pools,
        )


def _revision(protocol: str, wish: str) -> str:
    by_word = {"auto": wish, "modern": revisions.LATEST_MODERN, "legacy": min(wish, revisions.LATEST_LEGACY)}
    return by_word.get(protocol, protocol)


def _checked(url: str, key: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Failure("unavailable", f"its `{key}` is not a valid URL") from None
    if parts.scheme not in ("http", "https"):
        raise Failure("unavailable", f"its `{key}` must start with https:// or http://")
    return url
