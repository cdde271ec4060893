"""Joins a remote server's OAuth client to the secret store."""

from collections.abc import Callable

from mcpgw.locations import Location
from registry.schema import ServerSettings
from registry.secrets import SecretStore
from transports.authorizer import Authorizer
from transports.failure import Failure


class _NoLogin:
    def __init__(self, server_name: str) -> None:
        self._server_name = server_name

    async def credentials(self) -> str | None:
        return None

    async def challenged(self, status: int, challenges: list[str], sent: str | None) -> bool:
        if status == 401:
            raise Failure("needs_login", f"Run `mcpgw login {self._server_name}`.")
        return False


def authorizer_for(
    location: Location, store: SecretStore, server_name: str, settings: ServerSettings, remember: Callable[[str], None]
) -> Authorizer:
    return _NoLogin(server_name)
