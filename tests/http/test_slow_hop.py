"""The hop between replicas, with a client that has stopped reading."""

import asyncio
import contextlib
import socket

import uvloop

from gateway.listeners.backlog import BEHIND_BYTES
from gateway.listeners.http.connection import Connection
from gateway.listeners.http.forwarding import Forward, Holder
from gateway.listeners.http.known_heads import KnownHeads
from tests.faults.bare import Threaded, framed
from tests.support.wire import PATIENCE
from transports.protocol.tasks import Soon


class Zeros(Threaded):
    """Answers with as many as the path says."""

    def talk(self, connection, _number):
        with connection.makefile("rb") as lines:
            for line in lines:
                if line.startswith(b"GET"):
                    connection.sendall(framed(bytes(int(line.split()[1][1:]))))


@contextlib.asynccontextmanager
async def asking(holder, size):
    """Gives the client's socket, and the gateway's end of it."""
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    connection = Connection(lambda request: Forward(holder, request, print).start(), set(), Soon(), KnownHeads())
    await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, ours)
    with theirs:
        theirs.sendall(b"GET /%d HTTP/1.1\r\n\r\n" % size)
        theirs.setblocking(False)
        try:
            yield theirs, connection
        finally:
            connection.abort()


def test_a_slow_client_does_not_stall_the_next_user_of_its_connection():
    async def ask(holder):
        # The response must end in the very turn of the loop in which its client falls behind.
        for more in range(50_000, 500_000, 50_000):
            async with asyncio.timeout(PATIENCE), asking(holder, BEHIND_BYTES + more) as (_, slow):
                while slow.unread() <= BEHIND_BYTES:
                    await asyncio.sleep(0.01)
                async with asking(holder, 1) as (other, _):
                    assert await asyncio.get_running_loop().sock_recv(other, 12) == b"HTTP/1.1 200"
        while idle := holder.pool.take():
            idle.close()

    with Zeros() as server:
        uvloop.run(ask(Holder(f"http://127.0.0.1:{server.port}", "proof")))
