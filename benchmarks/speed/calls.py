"""Calls a second and latency: by endpoint, by number of clients, by upstream and by payload."""

from contextlib import ExitStack
from functools import partial

from benchmarks.speed import compiled_peers, daemon, peers
from benchmarks.speed.clients import Failed
from benchmarks.speed.endpoints import ECHO, echo_on_http, over_http, piped
from benchmarks.speed.report import Findings, Target, column, interleaved, table

CLIENTS = (1, 16, 256)
PAYLOADS = {"64 B": 64, "512 KB": 512_000, "20 MB": 20_000_000}
DIRECT = "direct, stdio"
CLOSE_CALL = 3  # times the rounds, where the difference that matters is as small as the noise
SOCKET, HTTP = "mcpgw, socket", "mcpgw, HTTP"


def compare(options, endpoints, count, size=64, rounds=None):
    takers = {endpoint.label: partial(endpoint.sample, count, options.seconds, size) for endpoint in endpoints}
    return interleaved(
        rounds or options.rounds, takers, may_fail={endpoint.label for endpoint in endpoints if endpoint.is_peer}
    )


def figures(samples):
    cpu = column(samples, "cpu")
    return [*(column(samples, name) for name in ("rate", "p50", "p99")), "" if cpu and not any(cpu) else cpu]


def speed_table(heading, cases):
    rows = [[label, str(case), *figures(taken)] for case, found in cases.items() for label, taken in found.items()]
    return table(["Endpoint", heading, "Calls/s", "p50 ms", "p99 ms", "Gateway CPU µs/call"], rows)


def socket(options):
    """mcpgw's socket beside a direct connection. It needs no peer."""
    with daemon.running(daemon.only(ECHO, shared=True), http=False) as ours:
        endpoints = [piped(DIRECT, ECHO), ours.by_socket(), ours.by_connect()]
        found = {count: compare(options, endpoints, count, rounds=CLOSE_CALL * options.rounds) for count in CLIENTS}
    p50 = {label: column(samples, "p50") for label, samples in found[1].items()}
    target = Target("p50 at one client: socket / direct stdio", p50[SOCKET], p50[DIRECT], at_most=4)
    return Findings([speed_table("Clients", found)], [target])


def calls(options):
    """Every endpoint and every peer, before one shared stdio server."""
    peers.install()
    with ExitStack() as stack:
        ours = stack.enter_context(daemon.running(daemon.only(ECHO, shared=True)))
        endpoints = [ours.by_socket(), ours.by_http(), ours.by_changing_http(), ours.by_stateless_http()]
        endpoints += [stack.enter_context(peer(ECHO)) for peer in peers.ALL]
        for endpoint in endpoints:
            endpoint.warm_up()
        found = {count: compare(options, endpoints, count) for count in CLIENTS}
    rates = {label: column(samples, "rate") for label, samples in found[16].items()}
    targets = [
        Target("Calls/s at 16 clients: socket / mcp-proxy", rates[SOCKET], rates["mcp-proxy"], at_least=10),
        Target("Calls/s at 16 clients: HTTP / mcp-proxy", rates[HTTP], rates["mcp-proxy"], at_least=12),
        Target("Calls/s at 16 clients: HTTP / supergateway", rates[HTTP], rates["supergateway"], at_least=1),
    ]
    return Findings([speed_table("Clients", found)], targets, rates)


def private(options):
    """Private stdio instances, at 16 clients."""
    peers.install()
    with ExitStack() as stack:
        ours = stack.enter_context(daemon.running(daemon.only(ECHO)))
        direct = piped(DIRECT, ECHO)
        direct.join = None
        endpoints = [direct, ours.by_socket(), ours.by_http()]
        endpoints += [stack.enter_context(peer(ECHO, "private")) for peer in (peers.fastmcp, peers.supergateway)]
        endpoints[-1].warm_up()
        found = compare(options, endpoints, 16, rounds=options.slow_rounds)
    return Findings([speed_table("Clients", {16: found})])


def remote(options):
    """A streamable-HTTP server with default settings, at 16 clients, beside the compiled proxies too."""
    peers.install()
    compiled_peers.install()
    found = {"JSON": _remote_samples(options, events=False), "events": _remote_samples(options, events=True)}
    targets = []
    for form, samples in found.items():
        per_cpu_second = [
            [1e6 / cpu for cpu in column(samples[label], "cpu")] for label in (HTTP, compiled_peers.ENVOY)
        ]
        rates = [column(samples[label], "rate") for label in (SOCKET, "supergateway (serves stdio)")]
        targets += [
            Target(f"Remote server ({form}), calls for each CPU second: HTTP / Envoy", *per_cpu_second, at_least=0.7),
            Target(f"Remote server ({form}), calls/s: socket / supergateway", *rates, at_least=4),
        ]
    return Findings([speed_table("Answers", found)], targets)


def _remote_samples(options, *, events):
    with ExitStack() as stack:
        url = stack.enter_context(echo_on_http(events=events)) + "/mcp"
        ours = stack.enter_context(daemon.running(daemon.only(url)))
        shared = stack.enter_context(daemon.running(daemon.only(url, shared=True)))
        endpoints = [over_http("direct, HTTP", url), ours.by_socket(), ours.by_http()]
        endpoints.append(shared.by_stateless_http("mcpgw, HTTP 2026-07-28, `shared`"))
        others = compiled_peers.haproxy, compiled_peers.envoy, *peers.ALL
        endpoints += [stack.enter_context(peer(url)) for peer in others]
        for endpoint in endpoints:
            endpoint.warm_up()
        return compare(options, endpoints, 16)


def payloads(options):
    """One client, and results of three sizes."""
    peers.install()
    with ExitStack() as stack:
        ours = stack.enter_context(daemon.running(daemon.only(ECHO, shared=True)))
        endpoints = [piped(DIRECT, ECHO), ours.by_socket(), ours.by_connect(), ours.by_http()]
        endpoints += [stack.enter_context(peer(ECHO)) for peer in peers.ALL]
        found = [compare(options, endpoints, 1, size, options.slow_rounds) for size in PAYLOADS.values()]
    rows = [[endpoint.label, *(column(each[endpoint.label], "p50") for each in found)] for endpoint in endpoints]
    return Findings([table(["Endpoint", *(f"{name}, p50 ms" for name in PAYLOADS)], rows)])


def observing(options):
    """What the call log and the metrics cost, at 16 clients."""
    servers = daemon.only(ECHO, shared=True)
    with daemon.running(servers) as ours, daemon.unobserved(servers) as bare:
        endpoints = [ours.by_socket(), bare.by_socket(f"{SOCKET}, bare"), ours.by_http(), bare.by_http(f"{HTTP}, bare")]
        # A longer window, so that the log's batches fall inside the samples they belong to.
        takers = {endpoint.label: partial(endpoint.sample, 16, 2 * options.seconds) for endpoint in endpoints}
        found = interleaved(CLOSE_CALL * options.rounds, takers)
        if [bool(each.status("upstream")["calls"]) for each in (ours, bare)] != [True, False]:
            raise Failed("the two daemons do not differ in what they count")

    def pair(label, name):
        return column(found[label], name), column(found[f"{label}, bare"], name)

    measure = "Calls/s with the call log and metrics / without: "
    targets = [
        Target(measure + label.removeprefix("mcpgw, "), *pair(label, "rate"), at_least=0.85) for label in (SOCKET, HTTP)
    ]
    headings = ["Endpoint", "Calls/s with them", "without", "Gateway CPU µs/call with them", "without"]
    rows = [[label, *pair(label, "rate"), *pair(label, "cpu")] for label in (SOCKET, HTTP)]
    return Findings([table(headings, rows)], targets)
