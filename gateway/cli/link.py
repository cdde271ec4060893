"""A command's connection to the daemon: one request at a time, on the calling thread."""

import itertools
import json
import socket
from collections.abc import Callable
from typing import Any, Self

from mcpgw.errors import ConfigError, NoDaemonError, RpcError

Json = dict[str, Any]


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._lines = connection.makefile("rb")
        self._ids = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()
        self.connection.close()

    def request(self, method: str, params: Json | None = None, heard: Callable[[Json], None] | None = None) -> Json:
        """The result of one request. `heard` gets each notification or request that arrives meanwhile."""
        request_id = next(self._ids)
        self.send({"id": request_id, "method": method, "params": params or {}})
        while "method" in (message := self.read()) or message.get("id") not in (request_id, None):
            if heard:
                heard(message)
        if error := message.get("error"):
            if error.get("data") == {"code": "bad_config"}:
                raise ConfigError(error["message"])
            raise RpcError(error["code"], error["message"], error.get("data"))
        result: Json = message["result"]
        return result

    def send(self, message: Json) -> None:
        try:
            self.connection.sendall(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        except ConnectionError:
            raise _gone() from None

    def read(self) -> Json:
        try:
            line = self._lines.readline()
        except ConnectionError:
            raise _gone() from None
        if not line.endswith(b"\n"):
            raise _gone()
        message: Json = json.loads(line)
        return message


def _gone() -> NoDaemonError:
    return NoDaemonError("The daemon stopped before it answered; a call in flight may have run. See `mcpgw logs`.")
