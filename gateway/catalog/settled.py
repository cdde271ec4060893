"""Picks out the servers with nothing to fetch or wait for, which in a large catalog are nearly all.

Each request judges each server anew, so no caller is served by what was found for another. This only takes fewer steps
than `waiting`, to which it leaves every server that runs, has failed, or has no fresh list made for such a client.
"""

import time
from collections.abc import Callable, Sequence

from gateway.catalog import freshness
from gateway.catalog.catalog import Catalog
from gateway.catalog.freshness import Freshness
from gateway.servers.files import Look
from gateway.servers.resolved import Resolved
from gateway.servers.server import Server
from registry.tools.offer import Entry
from transports.protocol.tasks import Breaks


async def find(
    catalog: Catalog, wanted: Sequence[Resolved], features: Callable[[Server], str], *, has_apps: bool, looks: bool
) -> dict[Server, Entry]:
    """Each with the list that it is served. `looks`: at its files, rather than going by the last look."""
    breaks = Breaks()
    all_lists = await breaks.map(catalog.storage.lists, wanted)
    await catalog.storage.load(all_lists)
    running = catalog.pool.running_servers
    ttl, now, fresh = catalog.ttl, time.time(), Freshness.FRESH
    look = Look()
    settled = {}
    async for piece in breaks.pieces(zip(wanted, all_lists, strict=True)):
        for resolved, lists in piece:
            server = resolved.server
            if resolved.disabled or server.has_failed or server.is_inline or server.is_retired or server in running:
                continue
            if looks and resolved.launch not in look.seen:
                await breaks.take()
            on_disk = resolved.look_at_disk(look) if looks else resolved.on_disk
            entry = lists.sufficient(features(server), resolved.place, on_disk, server.is_shared and not has_apps)
            if entry and freshness.judge(entry, on_disk.stamp, ttl, now) is fresh:
                settled[server] = entry
    # One may have been started during a break.
    for server in running:
        settled.pop(server, None)
    return settled
