"""Removes what a revoked user or token has left on this replica. The listener has ended the sessions and instances.

A caller's folder is kept: it holds their work, of which there may be no other copy.
"""

import asyncio
import logging
from typing import TYPE_CHECKING

from gateway.pool import homes
from gateway.pool.pool import Pool
from gateway.rules.approvals import Approvals
from gateway.servers.context import kept_folder
from mcpgw.locations import Location
from registry.secrets.tokens import Token
from registry.users import User
from transports.protocol.tasks import spawn

if TYPE_CHECKING:
    from gateway.team.users import Known

log = logging.getLogger("mcpgw")


class Revoking:
    def __init__(self, location: Location, pool: Pool, approvals: Approvals) -> None:
        self._location = location
        self._pool = pool
        self._approvals = approvals
        self._deleting = asyncio.Lock()

    def follow_token(self, token: Token) -> None:
        self._approvals.drop_principal(token.principal)

    def follow_user(self, known: "Known") -> None:
        if known.is_revoked:
            self._approvals.drop_principal(known.user.principal)
            spawn(self._delete_homes(known.user))
            if folder := kept_folder(self._location, known.user):
                log.info("The revoked user %s has files in %s, which are kept.", known.user.name, folder)

    async def _delete_homes(self, user: User) -> None:
        await self._pool.wait_for_teardowns()
        try:
            async with self._deleting:
                await asyncio.to_thread(homes.delete, self._location, user)
        except OSError as error:
            log.warning("Delete %s, which is a revoked user's: %r", homes.folder_of(self._location, user), error)
