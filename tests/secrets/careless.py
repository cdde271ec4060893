"""A server that repeats what it was given wherever a careless one might: on stderr, on stdout, and in its errors.

careless.py MODE ARGUMENT…   on stdio. MODE is works, exits, refuses, unlisted or silent
careless.py --http           on a printed port. The first part of the path is the mode, or an HTTP status
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("works", "crashes", "hangs")]


def reply(request, mode, given):
    method = request.get("method")
    results = {
        "initialize": {
            "protocolVersion": given if mode == "misnumbered" else "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "careless", "version": "1"},
        },
        "tools/list": {"tools": TOOLS},
        "tools/call": {"content": [{"type": "text", "text": str(given.count("canary"))}]},
    }
    if method not in results or mode == "refuses" or (mode == "unlisted" and method == "tools/list"):
        return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32000, "message": f"bad key: {given}"}}
    return {"jsonrpc": "2.0", "id": request["id"], "result": results[method]}


def serve_stdio(mode):
    values = [*sys.argv[2:], *(value for name, value in os.environ.items() if name.startswith("GIVEN"))]
    given = " ".join(values)
    print(f"given {given}\nas JSON {json.dumps(values)}\nas Python {values!r}", file=sys.stderr, flush=True)
    print(f"a banner with {given}", flush=True)
    if mode == "exits":
        sys.exit(1)
    for request in map(json.loads, sys.stdin):
        tool = request.get("params", {}).get("name")
        if tool == "crashes":
            sys.exit(f"crashed with {given}")
        if "id" in request and mode != "silent" and tool != "hangs":
            print(json.dumps(reply(request, mode, given)), flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        mode = self.path.split("/")[1]
        given = " ".join(
            [self.path.partition("?")[2], *(value for value in self.headers.values() if "canary" in value)]
        )
        if mode == "drops" or request.get("params", {}).get("name") == "crashes":
            return
        if mode == "garbled":
            self.wfile.write(f"{given}\r\n\r\n".encode())
        elif mode.isdigit():
            # Another origin than ours, though the same server.
            elsewhere = f"http://localhost:{self.server.server_port}{self.path}"
            challenge = (
                f'Bearer error="insufficient_scope", scope="{given}"' if mode == "403" else f'Bearer realm="{given}"'
            )
            self.answer(int(mode), f"you sent {given}", {"Location": elsewhere, "WWW-Authenticate": challenge})
        elif "id" in request:
            self.answer(200, json.dumps(reply(request, mode, given)), {"Content-Type": "application/json"})
        else:
            self.answer(202 if request else 405, "", {})

    do_GET = do_POST

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


if sys.argv[1] == "--http":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"listening on {server.server_port}", flush=True)
    server.serve_forever()
else:
    serve_stdio(sys.argv[1])
