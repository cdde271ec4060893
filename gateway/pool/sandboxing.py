"""What one server's sandbox may show and reach, and what of the gateway's it never does."""

import os
import socket
from collections.abc import Iterator
from pathlib import Path

from gateway.pool import homes
from gateway.servers import environment, files
from gateway.servers.resolved import Resolved
from gateway.servers.servers import Servers
from mcpgw import locations
from registry.config.sandbox_settings import AllowedHosts, SandboxSettings, entry_for
from transports.http.egress.proxy import Proxy, Refused
from transports.protocol.failure import Failure
from transports.protocol.transport import TransportOptions
from transports.stdio.process import Command
from transports.stdio.reaper import Reaper
from transports.stdio.sandbox.launcher import Sandbox, Sandboxed
from transports.stdio.sandbox.layout import Confinement


class Sandboxing:
    """Making one reads the disk: use a thread."""

    def __init__(self, servers: Servers, resolved: Resolved, settings: SandboxSettings, command: Command) -> None:
        self._resolved = resolved
        self._command = command
        try:
            self._allowed = AllowedHosts(settings.network)
        except ValueError as error:
            raise Failure("unavailable", f"in its `sandbox.network`, {error}") from None
        self.ports = self._allowed.ports
        self._trusted_path = os.pathsep.join([environment.SYSTEM_PATH, servers.own.search_path])
        # What it saves for one account must not be there for another.
        account = servers.definer.short_digest({**resolved.variables, **resolved.personal.marks})
        name = ".".join(filter(None, [resolved.server.name, account]))
        # An installed server's arguments come from its entry, which could name any of the user's code.
        scripts = () if resolved.server.settings.source else files.scripts(command.args, command.cwd)
        self._confinement = Confinement(
            settings.read,
            settings.write,
            scripts=[Path(script) for script in scripts],
            home=Path.home(),
            kept=homes.folder_of(servers.location, resolved.personal.user) / name,
            hidden=list(dict.fromkeys(_never_shown(servers))),
            listable=servers.location.caller_folders,
        )

    def transport(self, options: TransportOptions, reaper: Reaper) -> Sandboxed:
        sandbox = Sandbox(self._confinement, Proxy(self, self._command.env), self._trusted_path)
        return Sandboxed(self._command, options, reaper, sandbox)

    def looked_up(self, name: str) -> None:
        """The connection that follows may be to a port where nothing would hear of it."""
        is_listed = any(self._allowed.allows(name, port) for port in self.ports)
        # Programs look up their own machine's name for no reason.
        if not is_listed and name != socket.gethostname().lower():
            self._refusal(name, name)

    def check(self, host: str, port: int, address: str | None = None) -> None:
        if address is None:
            if not self._allowed.allows(host, port):
                raise self._refusal(entry_for(host, port), entry_for(host, port))
        elif not self._allowed.allows_resolved(address, port):
            raise self._refusal(f"{host}, which leads to the private address {address}", entry_for(address, port))

    def _refusal(self, what: str, entry: str) -> Refused:
        resolved = self._resolved
        server = resolved.server
        text = f'the sandbox refused {what}. To allow it, add "{entry}" to servers.{server.name}.sandbox.network'
        resolved.log(f"mcpgw: {text}")
        server.note_refused_host(resolved.mask(entry))
        return Refused(text)


def _never_shown(servers: Servers) -> Iterator[Path]:
    """Other configs too: whoever can write one can run commands."""
    yield locations.state_home()
    yield servers.config.env_file
    yield Path(f"/run/user/{os.getuid()}")
    yield from filter(os.path.exists, [Path(f"/tmp/mcpgw-{os.getuid()}")])
    for location in (servers.location, *locations.served_before()):
        if location is servers.location or os.path.exists(location.config):
            yield from (Path(location.address()), location.tool_lock)
            yield from (location.config, locations.beside(location.config, ".env"))
    yield from (locations.user_config(), locations.beside(locations.user_config(), ".env"))
