"""Opens a connection to an origin: directly, or through an HTTP, HTTPS or SOCKS proxy."""

import asyncio
import base64
import socket
import ssl
from typing import NamedTuple

import aiohappyeyeballs
import httpx2

from transports.http.client.connection import Connection, Response
from transports.protocol.tasks import Soon

SOCKS_SCHEMES = ("socks5", "socks5h")
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_NEXT_ADDRESS_SECONDS = 0.25


class Unreachable(Exception):
    """No request was written."""


class Hop(NamedTuple):
    scheme: str
    host: str
    port: int
    username: str = ""
    password: str = ""

    @classmethod
    def to(cls, url: httpx2.URL) -> "Hop":
        if url.scheme not in _DEFAULT_PORTS:
            raise ValueError(f"the scheme must be one of {', '.join(_DEFAULT_PORTS)}")
        port = _DEFAULT_PORTS[url.scheme] if url.port is None else url.port
        if not url.raw_host or not 0 < port < 2**16:
            raise ValueError("it needs a host, and a port from 1 to 65535")
        return cls(url.scheme, url.raw_host.decode(), port, url.username, url.password)

    @property
    def basic_credentials(self) -> str | None:
        if not (self.username or self.password):
            return None
        return "Basic " + base64.b64encode(f"{self.username}:{self.password}".encode()).decode()

    @property
    def proxy_login(self) -> bytes:
        """The header's line, if this proxy has a login."""
        return f"Proxy-Authorization: {self.basic_credentials}\r\n".encode() if self.basic_credentials else b""

    def tunnel_request(self, authority: str) -> bytes:
        return f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n".encode() + self.proxy_login + b"\r\n"


class Path(NamedTuple):
    """All that a connection depends on. Instances with equal paths share their connections."""

    origin: Hop
    tls: ssl.SSLContext
    proxy: Hop | None
    proxy_tls: ssl.SSLContext

    @property
    def forwarder(self) -> Hop | None:
        """The proxy, if it is handed each request in place of a tunnel."""
        is_forwarded = self.proxy and self.proxy.scheme not in SOCKS_SCHEMES and self.origin.scheme == "http"
        return self.proxy if is_forwarded else None


async def dial(path: Path, connection: Connection, seconds: float) -> Connection:
    try:
        async with asyncio.timeout(seconds):
            await _open(path, connection)
    except TimeoutError:
        raise Unreachable(f"it took no connection within {seconds:g} s") from None
    except (OSError, UnicodeError) as error:
        raise Unreachable(str(error) or "it hung up during the TLS handshake") from error
    if connection.transport.is_closing():
        raise Unreachable("it reset the connection at once")
    return connection


async def _open(path: Path, connection: Connection) -> None:
    origin, proxy = path.origin, path.proxy
    if proxy is None:
        await _attach(connection, await connect(origin, "its"), origin, path.tls)
    elif proxy.scheme in SOCKS_SCHEMES:
        await _attach(connection, await through_socks(proxy, origin), origin, path.tls)
    elif path.forwarder:
        await _attach(connection, await connect(proxy, "its proxy's"), proxy, path.proxy_tls)
    else:
        await _tunnel(path, proxy, connection)


async def connect(hop: Hop, whose: str) -> socket.socket:
    addresses = await asyncio.get_running_loop().getaddrinfo(hop.host, hop.port, type=socket.SOCK_STREAM)
    try:
        return await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
    except OSError:
        raise Unreachable(f"nothing answers at {whose} host and port") from None


async def _attach(connection: Connection, opened: socket.socket, hop: Hop, tls: ssl.SSLContext) -> None:
    loop = asyncio.get_running_loop()
    if hop.scheme == "https":
        await loop.create_connection(lambda: connection, sock=opened, ssl=tls, server_hostname=hop.host)
    else:
        await loop.create_connection(lambda: connection, sock=opened)


async def through_socks(proxy: Hop, origin: Hop) -> socket.socket:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    socks = Proxy(ProxyType.SOCKS5, proxy.host, proxy.port, proxy.username, proxy.password, rdns=True)
    try:
        return await socks.connect(origin.host, origin.port)
    except ProxyError as error:
        raise Unreachable(f"its proxy refused: {error}") from None


class _Permission(asyncio.Future[int | Exception]):
    """The status of the proxy's answer to CONNECT."""

    def received(self, response: Response, data: bytes, is_last: bool) -> None:
        if not self.done():
            self.set_result(response.status)

    def broke(self, error: Exception) -> None:
        if not self.done():
            self.set_result(error)


class _ToProxy(Connection):
    def on_message_complete(self) -> None:
        """A tunnel begins after the head, whatever that says of a length or of closing."""


async def _tunnel(path: Path, proxy: Hop, connection: Connection) -> None:
    host = path.origin.host
    authority = f"[{host}]:{path.origin.port}" if ":" in host else f"{host}:{path.origin.port}"
    outer, permission = _ToProxy(lambda _: None, Soon()), _Permission()
    await _attach(outer, await connect(proxy, "its proxy's"), proxy, path.proxy_tls)
    try:
        if outer.transport.is_closing():
            raise Unreachable("its proxy reset the connection at once")
        outer.send(proxy.tunnel_request(authority), permission)
        status = await permission
        if isinstance(status, Exception) or status >= 300 or outer.transport.is_closing():
            said = status if isinstance(status, Exception) else f"HTTP {status}"
            raise Unreachable(f"its proxy opened no tunnel ({said})")
        secured = await asyncio.get_running_loop().start_tls(
            outer.transport, connection, path.tls, server_hostname=host
        )
    except BaseException:
        outer.close()
        raise
    assert secured
    connection.connection_made(secured)
