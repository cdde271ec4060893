"""`mcpgw/status`: the daemon and each of its servers."""

import os
import time
from typing import Any

from gateway.relay.session import Session
from gateway.server import Server
from mcpgw.version import VERSION


async def status(session: Session, params: dict[str, Any]) -> dict[str, Any]:
    gateway = session.gateway
    return {
        "pid": os.getpid(),
        "version": VERSION,
        "config": os.fspath(gateway.location.config),
        "socket": os.fspath(gateway.location.socket),
        "path": gateway.path,
        "http": gateway.http and gateway.http.url,
        "config_error": gateway.config_error,
        "store_error": gateway.store.error,
        "servers": [_server(session, server) for server in gateway.servers.values()],
    }


def _server(session: Session, server: Server) -> dict[str, Any]:
    state, reason = server.state()
    entry, greeting = session.entry(server), server.stored.greeting
    offer = entry and entry.offer(server.policy)
    return {
        "name": server.name,
        "state": state,
        "reason": reason,
        "transport": greeting.transport
        if greeting
        else "stdio"
        if server.settings.command
        else server.settings.transport,
        "revision": greeting and greeting.revision,
        "tools": len(offer.tools) if offer else None,
        "withheld": [{"name": name, "reason": why} for name, why in offer.withheld.items()] if offer else [],
        "catalog_age": entry and time.time() - entry.fetched,
        "instances": [{"pid": each.pid, "state": each.state.value} for each in server.instances],
        "restarts": server.restarts,
        "skipped": server.skipped,
    }
