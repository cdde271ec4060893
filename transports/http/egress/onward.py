"""The proxy's connections to hosts: direct, or through the user's own proxy."""

import asyncio
import socket
import ssl
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import aiohappyeyeballs
import httpx2

from transports.http.client.dialing import SOCKS_SCHEMES, Path, Unreachable, connect, through_socks
from transports.http.egress.request import Request
from transports.http.network import Network
from transports.http.tls import TlsFiles

# Behind a company's proxy, outside names often do not resolve, and take long to say so.
_LOOKUP_SECONDS_BEHIND_A_PROXY = 2
_NEXT_ADDRESS_SECONDS = 0.25

Addresses = Sequence[Any]  # as getaddrinfo gives them


class Onward(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    head: bytes = b""  # to send first


class Routes:
    """Making one reads certificates: use a thread."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._network = Network(variables, TlsFiles())

    def path_to(self, request: Request) -> Path:
        try:
            return self._network.path_to(httpx2.URL(f"{request.scheme}://{request.authority}"))
        except httpx2.InvalidURL:
            raise ValueError("its host, or your own proxy's, is not valid") from None

    async def look_up(self, path: Path) -> Addresses:
        lookup = asyncio.get_running_loop().getaddrinfo(path.origin.host, path.origin.port, type=socket.SOCK_STREAM)
        if path.proxy is None:
            return await lookup
        try:
            return await asyncio.wait_for(lookup, _LOOKUP_SECONDS_BEHIND_A_PROXY)
        except OSError:
            return []

    async def open(self, request: Request, path: Path, addresses: Addresses) -> Onward:
        """Without a proxy it goes to these addresses, since a second lookup might give others."""
        try:
            if path.proxy and path.proxy.scheme not in SOCKS_SCHEMES:
                return await _through_http(request, path)
            if path.proxy:
                opened = await through_socks(path.proxy, path.origin)
            else:
                opened = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
        except Unreachable as error:
            raise OSError(str(error)) from None
        if request.is_tunnel:
            return Onward(*await _streams(opened))
        # axios asks a proxy for an https:// URL in place of a tunnel.
        tls = path.tls if request.scheme == "https" else None
        return Onward(*await _streams(opened, tls, request.host), request.head(to_proxy=False, more=b""))


async def _through_http(request: Request, path: Path) -> Onward:
    proxy = path.proxy
    assert proxy
    tls = path.proxy_tls if proxy.scheme == "https" else None
    reader, writer = await _streams(await connect(proxy, "its proxy's"), tls, proxy.host)
    if not request.is_tunnel:
        return Onward(reader, writer, request.head(to_proxy=True, more=proxy.proxy_login))
    try:
        writer.write(proxy.tunnel_request(request.authority))
        status = (await reader.readuntil(b"\r\n\r\n"))[9:12].decode(errors="replace")
        if not status.startswith("2"):
            raise Unreachable(f"its proxy opened no tunnel (HTTP {status})")
    except BaseException:
        writer.close()
        raise
    return Onward(reader, writer)


async def _streams(
    opened: socket.socket, tls: ssl.SSLContext | None = None, host: str | None = None
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    return await asyncio.open_connection(sock=opened, ssl=tls, server_hostname=host if tls else None)
