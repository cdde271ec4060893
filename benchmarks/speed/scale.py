"""How the daemon's costs grow with its catalog, and with clients that do nothing."""

import contextlib
import json
import re
import select
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.speed import daemon, load
from benchmarks.speed.clients import Failed
from benchmarks.speed.doors import ECHO, echo_on_http
from benchmarks.speed.report import Findings, Target, column, interleaved, table
from benchmarks.speed.startup import milliseconds_since

IDLE_CLIENTS = 1000
QUERY = {"query": "read the contents of a file", "limit": 5}
MEASURES = {
    "start": "Start the daemon, ms",
    "first list": "First `tools/list`, ms",
    "list": "Later `tools/list`, ms",
    "resolve": "Resolve one ref, ms",
    "first search": "First search, ms",
    "search": "Later search, ms",
    "stall": "Another client's longest call meanwhile, ms",
    "listed memory": "Memory after listing, MiB",
    "memory": "Memory after searching, MiB",
}


def read_catalogs(folder):
    """The small catalog, and both together, under names that are valid and distinct."""
    small, large = (json.loads((folder / f"{name}.json").read_bytes()) for name in ("livemcpbench", "toucan"))
    listed = enumerate([*small.items(), *large.items()])
    both = {f"s{number}-{re.sub('[^A-Za-z0-9]+', '-', name)[:20]}": tools for number, (name, tools) in listed}
    return dict(list(both.items())[: len(small)]), both


def servers_of(catalog, url, copies):
    remote = {"transport": "streamable-http", "protocol": "legacy", "shared": True}
    servers = {
        f"{name}-{copy}": {"url": f"{url}/{name}?{copy}", **remote} for copy in range(copies) for name in catalog
    }
    return servers | daemon.only(ECHO, shared=True)


def timed_beside(client, bystander, method, params=None):
    """The milliseconds until the reply is whole, its result, and the longest call of `bystander` until it begins."""
    start, longest, arrival = time.perf_counter(), 0, select.poll()
    arrival.register(client, select.POLLIN)
    client.send(method, params)
    while not arrival.poll(1):
        longest = max(longest, load.run([bystander], 0).p50)
    data = client.next_messages()[-1]
    took = milliseconds_since(start)
    if "result" not in (reply := json.loads(data)):
        raise Failed(str(reply)[:300])
    return took, reply["result"], longest


def typical(client, method, params, repeats):
    def once():
        start = time.perf_counter()
        if not client.request(method, params)["tools"]:
            raise Failed(f"{method} found nothing for {params}")
        return milliseconds_since(start)

    return statistics.median(once() for _ in range(repeats))


def restart_and_use(ours, ref, tool_count):
    start = time.perf_counter()
    ours.start()
    sample, stalls, door = {"start": milliseconds_since(start)}, [], ours.by_socket()
    with contextlib.closing(ours.dial()) as client, contextlib.closing(ours.dial()) as bystander:
        load.run([bystander], 0)
        for name in ("first list", "list"):
            sample[name], result, longest = timed_beside(client, bystander, "tools/list")
            stalls.append(longest)
            if len(result["tools"]) != tool_count:
                raise Failed(f"{len(result['tools'])} tools are listed after a restart, and {tool_count} before")
        sample["resolve"] = typical(client, "mcpgw/resolve", {"mcps": [ref]}, 500)
        sample["listed memory"] = door.memory()
        sample["first search"], _, longest = timed_beside(client, bystander, "mcpgw/search", QUERY)
        sample["search"] = typical(client, "mcpgw/search", QUERY, 10)
        sample |= {"memory": door.memory(), "stall": max(*stalls, longest)}
    ours.stop()
    return sample


def catalogs(options):
    small, both = read_catalogs(options.catalogs)
    server, tools = next(iter(small.items()))
    ref = f"{server}-0#{tools[0]['name']}"
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "catalog.json"
        file.write_text(json.dumps(both))
        url, takers = stack.enter_context(echo_on_http(file)), {}
        for catalog, copies in ((small, 1), (both, 1), (both, 10)):
            ours = stack.enter_context(daemon.configured(servers_of(catalog, url, copies), http=False))
            takers[len(catalog) * copies, sum(map(len, catalog.values())) * copies] = partial(
                restart_and_use, ours, ref, store_catalog(ours)
            )
        found = interleaved(options.slow_rounds, takers)
    headings = ["", *(f"{servers:,} servers, {tools:,} tools" for servers, tools in found)]
    rows = [[title, *(column(samples, name) for samples in found.values())] for name, title in MEASURES.items()]
    (_, few), (_, many), _ = found
    at_few, at_many, _ = (column(samples, "resolve") for samples in found.values())
    return table(headings, rows), Target(f"Resolving one ref: at {many:,} tools / at {few}", at_many, at_few, at_most=2)


def store_catalog(ours):
    """Gives the number of tools that are offered, which leaves out the invalid ones."""
    with contextlib.closing(ours.start().dial()) as client:
        refreshed = client.request("mcpgw/refresh")["servers"]
        if failed := [server for server in refreshed if "error" in server]:
            raise Failed(f"{len(failed)} servers were not listed, such as {failed[0]}")
        count = len(client.request("tools/list")["tools"])
    ours.stop()
    return count


def idle_clients(options, by):
    with daemon.running(daemon.only(ECHO, shared=True)) as ours:
        door = by(ours)
        alone, before = door.sample(1, options.seconds / 2).p50, door.memory()
        with door.clients(IDLE_CLIENTS):
            each = (door.memory() - before) * 1024 / IDLE_CLIENTS
            return {"each": each, "alone": alone, "among": door.sample(1, options.seconds / 2).p50}


def scale(options):
    """Start, list, resolve and search at three sizes of catalog, and 1,000 idle clients."""
    sizes, target = catalogs(options)
    doors = {"mcpgw, socket": daemon.Daemon.by_socket, "mcpgw, HTTP": daemon.Daemon.by_http}
    found = interleaved(options.slow_rounds, {label: partial(idle_clients, options, by) for label, by in doors.items()})
    headings = [f"{IDLE_CLIENTS:,} idle clients", "KiB for each", "p50 ms without them", "p50 ms among them"]
    rows = [[label, *(column(taken, name) for name in ("each", "alone", "among"))] for label, taken in found.items()]
    return Findings([sizes, table(headings, rows)], [target])
