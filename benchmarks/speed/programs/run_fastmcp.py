"""FastMCP's proxy at its fastest: `run_fastmcp.py PORT shared|private URL | COMMAND…`.

By default it opens a new upstream session for each request. `shared` hands it one connected client instead, and
`private` keeps a session for each of its own clients.
"""

import contextlib
import sys

import uvloop
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
from fastmcp.server.providers.proxy import FastMCPProxy, StatefulProxyClient


async def serve(port, sharing, target, *arguments):
    upstream = target if target.startswith("http://") else StdioTransport(target, list(arguments))
    async with contextlib.AsyncExitStack() as stack:
        if sharing == "shared":
            proxy = create_proxy(await stack.enter_async_context(Client(upstream, mode="legacy")))
        else:
            proxy = FastMCPProxy(client_factory=StatefulProxyClient(upstream, mode="legacy").new_stateful)
        await proxy.run_http_async(
            show_banner=False,
            host="127.0.0.1",
            port=int(port),
            log_level="error",
            json_response=True,
            uvicorn_config={"access_log": False},
        )


uvloop.run(serve(*sys.argv[1:]))
