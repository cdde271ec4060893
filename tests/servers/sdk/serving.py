"""Serve a low-level `Server` of either SDK on stdio or, with --http, on a loopback port that is printed.

HTTP has /mcp (streamable), /json (the same with JSON replies) and /sse. With --token it refuses requests without
that bearer token. /requests lists the method, path and headers of every request so far.
"""

import argparse
import socket

import anyio
import uvicorn
from mcp.server.sse import SseServerTransport
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

parser = argparse.ArgumentParser()
parser.add_argument("--name", default="fixture", help="the server's name, and the scheme of its resources")
parser.add_argument("--http", action="store_true")
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--token")


def serve(server, options, **json_settings):
    options.json_settings = json_settings
    anyio.run(serve_http if options.http else serve_stdio, server, options)


async def run_session(server, streams):
    await server.run(*streams, server.create_initialization_options())


async def serve_stdio(server, _options):
    async with stdio_server() as streams:
        await run_session(server, streams)


async def serve_http(server, options):
    sse = SseServerTransport("/messages")
    streaming = StreamableHTTPSessionManager(server)
    plain = StreamableHTTPSessionManager(server, json_response=True, **options.json_settings)
    requests = []

    async def open_sse(scope, receive, send):
        if scope["method"] != "GET":
            await Response(status_code=405)(scope, receive, send)
            return
        async with sse.connect_sse(scope, receive, send) as streams:
            await run_session(server, streams)

    routes = {
        "/mcp": streaming.handle_request,
        "/json": plain.handle_request,
        "/sse": open_sse,
        "/messages": sse.handle_post_message,
    }

    async def app(scope, receive, send):
        path, headers = scope["path"], dict(Request(scope).headers)
        if path == "/requests":
            return await JSONResponse(requests)(scope, receive, send)
        requests.append({"method": scope["method"], "path": path, "headers": headers})
        if options.token and headers.get("authorization") != f"Bearer {options.token}":
            return await Response(status_code=401)(scope, receive, send)
        return await routes.get(path, Response(status_code=404))(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", options.port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, lifespan="off", ws="none", log_level="critical")
    async with streaming.run(), plain.run():
        print(f"listening on {listener.getsockname()[1]}", flush=True)
        await uvicorn.Server(config).serve([listener])
