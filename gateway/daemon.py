"""Builds the daemon's parts, joins them, and runs them: open, serve until asked to stop, drain, leave nothing."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gateway import limits
from gateway.admin.approving import Approving
from gateway.admin.explaining import Explaining
from gateway.admin.methods import Management
from gateway.admin.preview import Preview
from gateway.admin.revoking import Revoking
from gateway.admin.status import Status
from gateway.catalog.catalog import Catalog
from gateway.listeners.backlog import Backlog, Reader
from gateway.listeners.dashboard.service import Dashboard
from gateway.listeners.socket import SocketListener
from gateway.loop import Loop
from gateway.observe.service import Observability
from gateway.pool.connector import Connector
from gateway.pool.credentials import Credentials
from gateway.pool.pool import Pool
from gateway.presence import Presence
from gateway.relay.relay import Relay
from gateway.relay.session import Session
from gateway.reload import Reloader
from gateway.rules.rulebook import Rulebook
from gateway.servers.logfiles import DaemonLog, LogFile
from gateway.servers.resolved import Own
from gateway.servers.server import Server
from gateway.servers.servers import Changes, Servers
from gateway.stores import Stores
from gateway.tools.search import Search
from gateway.tools.toolbox import Toolbox
from mcpgw import launch, version
from mcpgw.locations import Location
from registry.config import loader
from registry.store.sqlite import Sqlite
from registry.tools.offer import Entry
from transports.protocol.messages import Json
from transports.protocol.tasks import spawn
from transports.stdio.reaper import Reaper

if TYPE_CHECKING:
    from gateway.listeners.http.listener import HttpListener
    from gateway.listeners.sign_in.service import SignIn
    from gateway.team.replicated import Replicated
    from gateway.team.team import Team

Say = Callable[[str], None]
_TICK_SECONDS = 0.2
_DRAIN_POLL_SECONDS = 0.02
_WANTED_FILES = 65536
# A busy thread otherwise holds the interpreter for 5 ms at each of the loop's system calls.
_SWITCH_SECONDS = 0.0005
log = logging.getLogger("mcpgw")


@dataclass
class Given:
    """What reloads have given the daemon, over what it started with. It outlasts a restart."""

    path: str | None
    variables: dict[str, str]

    def add(self, path: str | None, variables: Mapping[str, str] | None) -> None:
        self.path = path or self.path
        self.variables.update(variables or {})


def run(location: Location, lock: int, given: Given, *, on_ready: Say, echo: Say | None, on_demand: bool) -> bool:
    """True if it was asked to restart. `on_ready` gets a sentence on what is served, and `echo` the log."""
    _raise_file_limit()
    sys.setswitchinterval(_SWITCH_SECONDS)
    if on_demand:
        _drop_starters_priority()
    own = Own.of_this_process(on_demand=on_demand)
    own.update(given.path, given.variables)
    try:
        daemon = Daemon(location, lock, own, given)
    except OSError as error:
        raise launch.cannot_write(location, error) from None
    with asyncio.Runner(loop_factory=Loop) as runner:
        return runner.run(daemon.serve(on_ready, echo))


class Daemon:
    def __init__(self, location: Location, lock: int, own: Own, given: Given) -> None:
        self._location = location
        self._given = given
        self._servers = servers = Servers(location, loader.load(location.config, own.variables), own)
        self._team = team = _team_of(servers)
        self._database = team.database if team else Sqlite(location.database)
        self._reaper = Reaper(location.folder / "processes")
        self._replica = replica = team.as_replica() if team else None
        stores = Stores.shared(servers, replica, self._list_changed) if replica else Stores.own(servers, self._database)
        self._storage = stores.lists
        self._tokens = stores.tokens
        credentials = Credentials(servers)
        connector = Connector(servers, credentials, self._storage, self._reaper)
        self._pool = Pool(servers, connector.connect)
        self._catalog = Catalog(servers, self._pool, self._storage)
        self._observability = Observability(servers, stores.call_log)
        self._approvals = stores.approvals
        rulebook = Rulebook(servers, self._approvals, stores.rates)
        search = Search(servers)
        self._toolbox = Toolbox(servers, search, self._reaper)
        self._relay = relay = Relay(
            servers,
            self._pool,
            self._catalog,
            rules_for=rulebook.rules_for,
            local_tools=self._toolbox,
            record=self._observability.record,
            id_prefix=f"{replica.id}." if replica else "",
        )
        status = Status(relay, rulebook, self._observability, self._database, self)
        management = Management(status, self._observability, credentials, self)
        self._revoking = Revoking(location, self._pool, self._approvals)
        self._sign_in = _sign_in_of(servers, team, credentials)
        if self._sign_in:
            servers.use_user_credentials(self._sign_in.user_credentials)
            self._sign_in.user_credentials.watch(relay.credentials_changed)
            self._sign_in.users.watch(self._revoking.follow_user)
        self._dashboard = Dashboard(relay, status, self._observability, search, self._approvals, self, self._sign_in)
        for part in (
            search,
            management,
            Approving(self._approvals),
            Explaining(rulebook, stores.tokens),
            self._dashboard,
        ):
            relay.add_methods(part.methods())
        relay.add_methods(Preview(servers, connector).methods())
        self._socket = SocketListener(location, relay)
        self._http: HttpListener | None = None
        self._presence = Presence(location, lock, self._socket)
        self._backlog = Backlog(servers, self._readers)
        self._reloader = Reloader(relay, credentials, self._follow_http)
        self._stop_requested = asyncio.Event()
        self._is_stopping = False
        self._restarts: bool | None = None  # None until it is asked to end
        self._stoppers: set[Session] = set()

    @property
    def config_error(self) -> str | None:
        return self._reloader.error

    @property
    def http_url(self) -> str | None:
        return self._http.url if self._http else None

    @property
    def replicas(self) -> list[Json] | None:
        return self._replica.roster.report() if self._replica else None

    async def reload(self, path: str | None, variables: Mapping[str, str] | None) -> Changes:
        # Tokens first, so that a broken config does not keep a revoked one alive.
        self._sweep_http(time.monotonic())
        self._given.add(path, variables)
        return await self._reloader.reload(path, variables)

    def stop(self, asked_by: Session, *, restart: bool) -> None:
        self._stoppers.add(asked_by)
        # A stop wins over a restart, whichever came first.
        self._restarts = restart and self._restarts is not False
        if not self._is_stopping:
            self._stop_requested.set()

    async def serve(self, on_ready: Say, echo: Say | None) -> bool:
        file = LogFile(self._location.logs / "mcpgw.log", self._servers.mask)
        logging.getLogger().addHandler(DaemonLog(file, self._servers.mask, echo))
        log.setLevel(logging.INFO)
        self._handle_signals()
        await asyncio.to_thread(self._reaper.sweep_earlier_runs)
        if self._team:
            self._servers.definer.use_salt(await self._team.open(self._servers.definer.salt))
        if self._sign_in:
            await self._sign_in.user_credentials.open()
            self._sign_in.users.catch_up()
        await self._reloader.start()
        await self._observability.start()
        self._approvals.start()
        try:
            if self._team:
                await self._team.join(self._http_address)
            await self._announce()
            # What the imports made need not be traversed again.
            gc.freeze()
            file.write(f"mcpgw {version.VERSION} serves {self._location.config}, as pid {os.getpid()}.")
            on_ready(self._describe())
            await self._sweep_until_stopped()
            if self._replica:
                await self._leave_rotation(self._replica)
            await self._drain()
        finally:
            await self._close()
            file.write("Stopped.")
            file.flush()
        return bool(self._restarts)

    async def _announce(self) -> None:
        try:
            await self._presence.announce()
        except OSError as error:
            raise launch.cannot_write(self._location, error) from None

    def _handle_signals(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._signalled)
        loop.add_signal_handler(signal.SIGHUP, self._reloader.reload_soon)

    def _signalled(self) -> None:
        self._restarts = False
        self._stop_requested.set()

    def _readers(self) -> Iterator[Reader]:
        yield from self._socket.connections
        if self._http:
            yield from self._http.connections

    def _http_address(self) -> tuple[str, int]:
        assert self._http
        return self._http.address

    def _list_changed(self, server: Server, key: str, before: Entry, after: Entry) -> None:
        self._catalog.announce_stored(server, key, before, after)

    def _describe(self) -> str:
        count = len(self._servers.by_name)
        text = f"mcpgw serves {count} server{'' if count == 1 else 's'} from {self._location.config}"
        return f"{text}, also at {self.http_url}/mcp." if self.http_url else f"{text}."

    async def _follow_http(self) -> None:
        if self._http is None and self._servers.config.settings.http:
            from gateway.listeners.http.listener import HttpListener

            self._http = HttpListener(
                self._relay,
                self._observability,
                self._dashboard,
                self._tokens,
                self._revoking.follow_token,
                self._team,
                self._sign_in,
            )
        if self._http:
            await self._http.reconfigure()

    def _sweep_http(self, now: float) -> None:
        if self._http:
            self._http.sweep(now)

    async def _sweep_until_stopped(self) -> None:
        """Everything that falls due with time."""
        sweeps = (
            self._relay.sweep,
            self._approvals.sweep,
            self._toolbox.sweep,
            self._pool.sweep,
            self._catalog.sweep,
            self._reloader.sweep,
            self._sweep_http,
            self._backlog.sweep,
            self._observability.sweep,
        )
        stop = spawn(self._stop_requested.wait())
        while not stop.done() and await self._presence.keep_up():
            for sweep in sweeps:
                try:
                    sweep(time.monotonic())
                except Exception:
                    log.exception("A periodic task failed")
            await asyncio.wait([stop], timeout=_TICK_SECONDS)

    async def _leave_rotation(self, replica: "Replicated") -> None:
        """Serve on while the load balancer learns that this replica is not ready. A second signal ends the wait."""
        replica.begin_drain()
        self._stop_requested.clear()
        timer = asyncio.get_running_loop().call_later(replica.settings.drain, self._stop_requested.set)
        await self._sweep_until_stopped()
        timer.cancel()

    def _stop_accepting(self) -> None:
        self._is_stopping = True
        self._socket.stop_accepting()
        self._relay.stop_admitting()
        self._approvals.stop()

    async def _drain(self) -> None:
        self._stop_accepting()
        # A second signal ends the wait.
        self._stop_requested.clear()
        deadline = time.monotonic() + limits.DRAIN_SECONDS
        while self._relay.has_awaited_calls and time.monotonic() < deadline and not self._stop_requested.is_set():
            self._relay.sweep(time.monotonic())
            self._observability.catch_up()
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        self._toolbox.stop_scripts()
        self._relay.close()
        self._observability.catch_up()

    async def _close(self) -> None:
        self._stop_accepting()
        self._socket.close_connections(but=self._stoppers)
        if self._replica:
            self._replica.fall_silent()
        if self._http:
            await self._http.close()
        await self._dashboard.close()
        await self._toolbox.close()
        await self._pool.close()
        await asyncio.to_thread(self._reaper.close)
        await self._observability.close()
        await self._storage.close()
        if self._team:
            await self._team.close()
        await self._database.close()
        await self._socket.finish()


def _team_of(servers: Servers) -> "Team | None":
    if servers.config.settings.team is None:
        return None
    from gateway.team.forming import form

    return form(servers.location, lambda: servers.config)


def _sign_in_of(servers: Servers, team: "Team | None", credentials: Credentials) -> "SignIn | None":
    if team is None:
        return None
    from gateway.listeners.sign_in.service import SignIn
    from registry.config.team import resolve_oidc

    config = resolve_oidc(servers.config)
    return SignIn(servers, team, config, credentials) if config else None


def _raise_file_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    # macOS has a lower limit than it reports.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _drop_starters_priority() -> None:
    # Most systems let only root raise it again.
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, 0)
