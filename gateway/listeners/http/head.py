"""A request's line and headers, and what follows from them alone. Requests that repeat a head share it."""

import functools
from urllib.parse import parse_qs, unquote

import httptools

from mcpgw.link import CLIENT_HEADER
from transports.protocol import revisions

BEARER = b"Bearer "
SESSION_HEADER = b"mcp-session-id"
_CLIENT_HEADER = CLIENT_HEADER.lower().encode()
_LEGACY = {None, *revisions.LEGACY}


class Head:
    """Header names are in lower case, and a repeated header's values are joined by a comma (cookies by `;`).

    Content-Length is not among them, since it differs between the requests.
    """

    def __init__(self, method: bytes, target: bytes, headers: dict[bytes, bytes], repeated: tuple[bytes, ...]) -> None:
        self.method = method
        self.path, self.query_string = _parts_of(target)
        self.headers = headers
        self.repeated = repeated  # the names of headers that came more than once
        self.authorization = headers.get(b"authorization")
        self.is_json = _is_json(headers.get(b"content-type", b""))
        self.takes_json, self.takes_events = _accepted(headers.get(b"accept") or b"*/*")
        self.revision = self.header(b"mcp-protocol-version")
        self.is_legacy = self.revision in _LEGACY
        self.session_id = self.header(SESSION_HEADER)
        self.is_our_client = _CLIENT_HEADER in headers
        self.approval: object = None  # the guard that has let it through as it is, and at which address
        self.forwarded: bytes | None = None  # its start, as another replica is sent it
        self._query: dict[str, list[str]] | None = None

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    def query(self, name: str) -> str | None:
        if self._query is None:
            self._query = parse_qs(self.query_string.decode("latin-1"))
        return self._query[name][0] if name in self._query else None

    def session_name(self) -> str | None:
        if b"mcpgw-session" not in self.headers and not self.query_string:
            return None
        return self.header(b"mcpgw-session") or self.query("session")


def _media_type(value: bytes) -> bytes:
    return value.partition(b";")[0].strip().lower()


def _is_json(content_type: bytes) -> bool:
    return content_type == b"application/json" or _media_type(content_type) == b"application/json"


@functools.lru_cache(maxsize=64)
def _parts_of(target: bytes) -> tuple[str, bytes]:
    url = httptools.parse_url(target)
    return unquote(url.path or b"/"), url.query or b""


@functools.lru_cache(maxsize=16)
def _accepted(accept: bytes) -> tuple[bool, bool]:
    kinds = set(map(_media_type, accept.split(b",")))
    takes_json = not kinds.isdisjoint([b"application/json", b"application/*", b"*/*"])
    return takes_json, not kinds.isdisjoint([b"text/event-stream", b"text/*", b"*/*"])
