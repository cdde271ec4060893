"""The relay with no process, socket or database behind it. A test plays the server and the client."""

import asyncio
import json

import tomlkit

from gateway.catalog.catalog import Catalog
from gateway.catalog.storage import Storage
from gateway.pool.pool import Pool
from gateway.relay.caller import OWNER, Caller
from gateway.relay.relay import Relay
from gateway.rules.approvals import Approvals
from gateway.rules.rates import Rates
from gateway.rules.rulebook import Rulebook
from gateway.servers.context import Context
from gateway.servers.resolved import Own
from gateway.servers.servers import Servers
from gateway.tools.search import Search
from gateway.tools.toolbox import Toolbox
from mcpgw.locations import Location, private_folder
from registry.config import loader
from registry.store.database import StoreError
from tests.support.wire import LEGACY, initialize_params, modern_meta
from transports.peer import Peer
from transports.protocol.messages import decode, encode
from transports.protocol.transport import Transport, TransportOptions
from transports.stdio.reaper import Reaper

PATIENCE = 5


async def first(queue, wanted):
    async with asyncio.timeout(PATIENCE):
        while not wanted(message := await queue.get()):
            pass
    return message


class NoDatabase:
    resets = 0

    async def run(self, work):
        raise StoreError("there is none")


class MemoryTransport(Transport):
    """Answers lists by itself. All else that it is sent goes to the test."""

    kind = "memory"

    def __init__(self, gateway):
        self._gateway = gateway

    async def open(self, receiver):
        self._receiver = receiver

    def send(self, message, tool=None):
        sent = json.loads(encode(message))
        if sent.get("method") == "tools/list":
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("read", "write")]
            asyncio.get_running_loop().call_soon(lambda: self.say(id=sent["id"], result={"tools": tools}))
        else:
            self._gateway.journal.append(sent)
            self._gateway.inbox.put_nowait((self, sent))

    def say(self, **message):
        self._receiver.received(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def crash(self, failure):
        self._receiver.connection_lost(failure)

    async def close(self):
        pass


class MemoryClient:
    def __init__(self, relay, modern):
        self.replies = []
        self.session = relay.open_session(Caller("socket", Context("socket"), OWNER), self)
        self._inbox = asyncio.Queue()
        self._meta = {"_meta": modern_meta({"elicitation": {}})} if modern else {}
        self._last_id = 0

    def send(self, message):
        received = json.loads(encode(message))
        if "method" not in received:
            self.replies.append(received)
        self._inbox.put_nowait(received)

    def dropped(self):
        pass

    def write(self, **message):
        self.session.receive(decode(json.dumps({"jsonrpc": "2.0", **message}).encode()), self)

    def request(self, method, **params):
        self._last_id += 1
        self.write(id=self._last_id, method=method, params=params | self._meta)
        return self._last_id

    def call(self, name="db#write", **params):
        """Gives the request's id, and the relay's call if that has not ended at once."""
        request_id = self.request("tools/call", name=name, **params)
        request = self.session.requests.get(request_id)
        return request_id, request and request.work

    async def reply(self, request_id):
        return await first(self._inbox, lambda message: "method" not in message and message["id"] == request_id)

    async def heard(self, method):
        return await first(self._inbox, lambda message: message.get("method") == method)


class MemoryGateway:
    def __init__(self, folder):
        self.records = []
        self.journal = []
        self.inbox = asyncio.Queue()
        self.may_start = asyncio.Event()
        self.may_start.set()
        self.start_failure = None
        self._location = Location(folder / "config.toml")
        private_folder(self._location.folder)
        self.servers = Servers(self._location, self._config({}), Own({}, None, 0o022))
        self.pool = Pool(self.servers, self._connect)
        catalog = Catalog(self.servers, self.pool, Storage(self.servers, NoDatabase()))
        tools = Toolbox(self.servers, Search(self.servers), Reaper(folder / "processes"))
        rules_for = Rulebook(self.servers, Approvals(self.servers, NoDatabase(), print), Rates()).rules_for
        self.relay = Relay(
            self.servers, self.pool, catalog, rules_for=rules_for, local_tools=tools, record=self.records.append
        )
        self.configure()

    def configure(self, lock=None, **keys):
        """One server, `db`, with these keys."""
        config = self._config(keys)
        definitions = self.servers.definer.from_config(config, {})
        changes = self.servers.swap(config, definitions, self.servers.build(definitions), lock)
        self.pool.reconfigure(changes)
        self.relay.reconfigure(changes)

    async def client(self, *, modern=False, listed=True, revision=LEGACY):
        client = MemoryClient(self.relay, modern)
        if not modern:
            await client.reply(client.request("initialize", **initialize_params(revision, {"elicitation": {}})))
        if listed:
            await client.reply(client.request("tools/list"))
            # As if the list had been stored, so that the first call has a start to wait for.
            self.pool.release(client.session.client)
        return client

    async def server_gets(self, method):
        """The transport that was sent such a message, and the message."""
        return await first(self.inbox, lambda arrival: arrival[1].get("method") == method)

    @property
    def outcomes(self):
        return [(f"{record.server}#{record.name}", record.outcome) for record in self.records]

    def _config(self, keys):
        path = self._location.config
        return loader.Config(
            path, path, loader.parse(tomlkit.dumps({"servers": {"db": {"command": "-", **keys}}}), path), {}
        )

    async def _connect(self, resolved, client, listener):
        await self.may_start.wait()
        if self.start_failure:
            raise self.start_failure
        peer = Peer(MemoryTransport(self), TransportOptions(2**20, resolved.mask, resolved.log), client, listener)
        await peer.transport.open(peer)
        peer.adopt(LEGACY, {"capabilities": {"tools": {}}})
        return peer
