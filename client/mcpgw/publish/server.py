"""A stdio MCP server that has tools and nothing else, for clients of every revision.

The main thread reads requests. Calls run at the same time on one event loop, which lasts as long as the process, so
that an async tool can keep its connections.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import itertools
import json
import threading
import traceback
from typing import Any, BinaryIO

from mcpgw.errors import RpcError
from mcpgw.publish.published import Published, Refused, progress_handler
from mcpgw.publish.results import failure, plain, result_of
from mcpgw.version import VERSION

LEGACY = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
MODERN = "2026-07-28"
SERVER_INFO = {"name": "mcpgw.publish", "version": VERSION}
CAPABILITIES: dict[str, Any] = {"tools": {}}
# The code may have been edited by the next start.
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
MAX_THREADS = 64
LAST_REPLY_SECONDS = 1

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
UNSUPPORTED_VERSION = -32022


class Server:
    def __init__(self, tools: dict[str, Published], replies: BinaryIO) -> None:
        self._tools = tools
        self._replies = replies
        self._writing = threading.RLock()
        self._starting = threading.Lock()  # A call can end before the reader has noted it.
        self._calls: dict[str | int, concurrent.futures.Future[None]] = {}
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(MAX_THREADS))

    def serve(self, requests: BinaryIO) -> None:
        threading.Thread(target=self._run_loop, daemon=True).start()
        for line in requests:
            if line.strip():
                self._receive(line)
        concurrent.futures.wait(list(self._calls.values()), LAST_REPLY_SECONDS)

    def _run_loop(self) -> None:
        while True:
            with contextlib.suppress(SystemExit, KeyboardInterrupt):  # From a task that a tool started.
                self._loop.run_forever()

    def _receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return self._refuse(None, RpcError(PARSE_ERROR, "Not JSON"))
        if not isinstance(message, dict) or not isinstance(message.get("id", 0), (str, int)):
            return self._refuse(None, RpcError(INVALID_REQUEST, "Not a JSON-RPC message"))
        try:
            params = object_at(message, "params")
            if "id" in message and "method" in message:
                self._answer(message["id"], message["method"], params)
            elif message.get("method") == "notifications/cancelled":
                self._cancel(params.get("requestId"))
        except RpcError as error:
            if "id" in message:
                self._refuse(message["id"], error)
        return None

    def _answer(self, request_id: str | int, method: Any, params: dict[str, Any]) -> None:
        modern = method != "initialize" and is_modern(params)
        if method == "tools/call":
            tool = self._tools.get(str(params.get("name")))
            if tool is None:
                raise RpcError(INVALID_PARAMS, f"Unknown tool: {params.get('name')}")
            token = object_at(params, "_meta").get("progressToken")
            call = self._call(request_id, tool, object_at(params, "arguments"), token, modern)
            with self._starting:
                future = self._calls[request_id] = asyncio.run_coroutine_threadsafe(call, self._loop)
            future.add_done_callback(lambda _: self._calls.pop(request_id, None))
        else:
            self._reply(request_id, self._describe(method, params, modern), modern)

    def _describe(self, method: Any, params: dict[str, Any], modern: bool) -> dict[str, Any]:
        if method == "initialize":
            revision = params["protocolVersion"] if params.get("protocolVersion") in LEGACY else LEGACY[0]
            return {"protocolVersion": revision, "capabilities": CAPABILITIES, "serverInfo": SERVER_INFO}
        if method == "server/discover" and modern:
            return {"supportedVersions": [MODERN], "capabilities": CAPABILITIES, **UNCACHED}
        if method == "tools/list":
            return {"tools": [plain(tool.definition) for tool in self._tools.values()], **(UNCACHED if modern else {})}
        if method == "ping" and not modern:
            return {}
        raise RpcError(METHOD_NOT_FOUND, f"Method not found: {method}")

    async def _call(
        self, request_id: str | int, tool: Published, arguments: dict[str, Any], token: Any, modern: bool
    ) -> None:
        steps, has_ended = itertools.count(1), threading.Event()

        def send_progress(message: str) -> None:
            with self._writing:
                if token is not None and not has_ended.is_set():
                    params = {"progressToken": token, "progress": next(steps), "message": str(message)}
                    self._send(method="notifications/progress", params=params)

        progress_handler.set(send_progress)
        try:
            # In a thread, since a generator's body runs only now.
            result = await asyncio.to_thread(result_of, await tool.run(arguments))
        except Refused as error:
            result = failure(str(error))
        except BaseException as error:  # Even sys.exit() ends one call, not the server.
            with self._starting:
                if isinstance(error, asyncio.CancelledError) and request_id not in self._calls:
                    raise
            traceback.print_exc()
            result = failure(f"{type(error).__name__}: {error}")
        finally:
            has_ended.set()
        self._reply(request_id, result, modern)

    def _cancel(self, request_id: Any) -> None:
        if isinstance(request_id, (str, int)) and (call := self._calls.pop(request_id, None)):
            call.cancel()

    def _reply(self, request_id: str | int, result: dict[str, Any], modern: bool) -> None:
        if modern:
            result = {**result, "resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": SERVER_INFO}}
        self._send(id=request_id, result=result)

    def _refuse(self, request_id: str | int | None, error: RpcError) -> None:
        data = {} if error.data is None else {"data": error.data}
        self._send(id=request_id, error={"code": error.code, "message": error.message, **data})

    def _send(self, **message: Any) -> None:
        # Strict parsers reject a lone surrogate even when it is escaped, and the caller would wait for ever.
        line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode(errors="replace") + b"\n"
        with self._writing, contextlib.suppress(BrokenPipeError):
            self._replies.write(line)
            self._replies.flush()


def object_at(holder: dict[str, Any], key: str) -> dict[str, Any]:
    value = {} if holder.get(key) is None else holder[key]
    if not isinstance(value, dict):
        raise RpcError(INVALID_PARAMS, f"`{key}` must be an object")
    return value


def is_modern(params: dict[str, Any]) -> bool:
    meta = object_at(params, "_meta")
    revision = meta.get("io.modelcontextprotocol/protocolVersion")
    if revision is None:
        return False
    if revision != MODERN:
        raise RpcError(
            UNSUPPORTED_VERSION, "Unsupported protocol version", {"supported": [MODERN], "requested": revision}
        )
    if "io.modelcontextprotocol/clientCapabilities" not in meta:
        raise RpcError(INVALID_PARAMS, "`_meta` lacks io.modelcontextprotocol/clientCapabilities")
    return True
