"""A team as the daemon's parts see it. This class is a team of one replica, on SQLite; `Replicated` is one of many."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from gateway.team.follower import Follower
from registry.config.team import TeamConfig
from registry.secrets.sealer import Sealer
from registry.store.database import Database, T

if TYPE_CHECKING:
    from gateway.team.replicated import Replicated

# It is given the subject of a change, or None if changes may have been missed and all must be read again.
Subscriber = Callable[[str | None], object]
Address = Callable[[], tuple[str, int]]  # the listener's host and port
_ID_BYTES = 6
log = logging.getLogger("mcpgw")


class Team:
    def __init__(self, config: TeamConfig, database: Database) -> None:
        self.url = config.url
        self.sealer = Sealer(config.keys)
        self.database = database
        self.id = secrets.token_hex(_ID_BYTES)  # of this replica, until it stops
        self._subscribers: defaultdict[str, list[Subscriber]] = defaultdict(list)
        self._access_followers: list[Follower] = []

    def as_replica(self) -> "Replicated | None":
        return None

    async def open(self, salt: bytes) -> bytes:
        """Make the database ready. Returns the team's salt, which is `salt` if it had none. Raises McpgwError."""
        return salt

    async def join(self, address: Address) -> None:
        """The listener is open."""

    async def close(self) -> None:
        pass

    def subscribe(self, topic: str, subscriber: Subscriber) -> None:
        """It hears of the changes of every replica, this one included. A topic is one word."""
        self._subscribers[topic].append(subscriber)

    def follow_access(self, read: Callable[[], Awaitable[object]]) -> Follower:
        """For a copy of what can be revoked. A replica that cannot keep one in step counts as cut off."""
        follower = Follower(read)
        self._access_followers.append(follower)
        return follower

    async def change(self, work: Callable[[Any], T], topic: str, subject: str = "") -> T:
        """As `Database.run`. If it commits, every replica is told; this one before it returns.

        A subject is short and holds no secret.
        """
        result = await self.database.run(work)
        self._deliver(topic, subject)
        return result

    def _deliver(self, topic: str, subject: str | None) -> None:
        for subscriber in self._subscribers.get(topic, ()):
            try:
                subscriber(subject)
            except Exception:
                log.exception("A change could not be applied")
