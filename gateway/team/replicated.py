"""A team of replicas on PostgreSQL. A heartbeat is published like any change, so hearing it proves both directions."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from gateway.team.follower import Follower
from gateway.team.leases import Leases
from gateway.team.roster import Roster, own_address
from gateway.team.salt import agree_on_salt
from gateway.team.team import Address, Team
from gateway.team.tokens import FollowedTokens
from mcpgw.errors import ConfigError
from registry.config.loader import Config
from registry.config.team import TeamConfig
from registry.config.team_settings import TeamSettings
from registry.store import changes, replicas
from registry.store.changes import Change
from registry.store.database import StoreError, T
from registry.store.postgres import Postgres
from registry.store.replicas import Replica
from transports.protocol.tasks import spawn

_BEAT_SECONDS = 1.0
_SILENCE_SECONDS = 5.0
_GONE_SECONDS = 2.0  # without a heartbeat, of a replica that also takes no connection
_RETRY_SECONDS = 0.25
_POLL_SECONDS = 0.05
_HEARTBEAT = "heartbeat"
_NO_NEWS = "PostgreSQL passes no notifications on. Connect to it directly, and not through a pooler of transactions."


class Replicated(Team):
    database: Postgres

    def __init__(self, config: TeamConfig, running: Callable[[], Config]) -> None:
        assert config.database
        super().__init__(config, Postgres(config.database))
        self.roster = Roster(self.id, running)
        self.leases = Leases(self.database, self.id)
        self.tokens = FollowedTokens(self)
        self.is_draining = False
        self._running = running
        self._address = config.advertise or ""
        self._salt = b""
        self._trusted_until = 0.0
        self._heard_up_to = 0.0  # when it sent the last heartbeat that has come back
        self._renew_trust = Follower(self._trust_once_caught_up)
        self._beats: dict[str, float] = {}  # when each replica was last heard
        self._is_listening = asyncio.Event()
        self._listening: asyncio.Task[None] | None = None
        self._beating: asyncio.Task[None] | None = None
        self._finding = asyncio.Lock()
        self._found_at = 0.0

    @property
    def settings(self) -> TeamSettings:
        settings = self._running().settings.team
        assert settings
        return settings

    @property
    def is_cut_off(self) -> bool:
        """It has been without news of changes, such as a revocation, for as long as it may."""
        return time.monotonic() > self._trusted_until

    def as_replica(self) -> "Replicated":
        return self

    async def open(self, salt: bytes) -> bytes:
        await self.database.open()
        self._salt = await agree_on_salt(self.database, self.sealer, salt)
        self._listening = spawn(self._listen())
        try:
            await asyncio.wait_for(self._is_listening.wait(), 2 * _SILENCE_SECONDS)
        except TimeoutError:
            raise StoreError(_NO_NEWS) from None
        await self.tokens.load()
        return self._salt

    async def join(self, address: Address) -> None:
        try:
            self._address = self._address or await asyncio.to_thread(own_address, *address())
        except OSError:
            raise ConfigError("This machine's name has no address. Set team.advertise.") from None
        await self.beat()
        deadline = time.monotonic() + 2 * _SILENCE_SECONDS
        while self.is_cut_off:
            if time.monotonic() > deadline:
                raise StoreError(_NO_NEWS)
            await asyncio.sleep(_POLL_SECONDS)
        self._beating = spawn(self._keep_beating())

    def begin_drain(self) -> None:
        self.is_draining = True

    def fall_silent(self) -> None:
        """Before the listener closes, so that the others take a refused connection for what it is."""
        if self._beating:
            self._beating.cancel()

    async def close(self) -> None:
        self.fall_silent()
        if self._listening:
            self._listening.cancel()
        with contextlib.suppress(StoreError):
            await self.database.run(partial(replicas.remove, ids=[self.id]))

    async def find(self, replica_id: str) -> Replica | None:
        """It may have started a moment ago. Raises StoreError."""
        asked = time.monotonic()
        if replica_id not in self.roster.replicas:
            async with self._finding:
                if self._found_at < asked:
                    began = time.monotonic()
                    self.roster.update(await self.database.run(replicas.load))
                    self._found_at = began
        return self.roster.replicas.get(replica_id)

    async def is_gone(self, replica_id: str) -> bool:
        """Of one that has turned a request away. It waits for a heartbeat, or for its lack. Raises StoreError."""
        asked = time.monotonic()
        while replica_id in self.roster.replicas:
            last = self._beats.setdefault(replica_id, asked)
            # One that it sent just before it died may arrive after the request.
            if last > asked + _BEAT_SECONDS / 2:
                return False
            if self._beats[self.id] - last > _GONE_SECONDS:
                break
            if time.monotonic() - self._beats[self.id] > _SILENCE_SECONDS:
                raise StoreError("PostgreSQL tells of no heartbeats")
            await asyncio.sleep(_POLL_SECONDS)
        return True

    async def change(self, work: Callable[[Any], T], topic: str, subject: str = "") -> T:
        try:
            return await super().change(self.telling(work, topic, subject), topic, subject)
        except StoreError:
            # It may have been committed all the same.
            self._deliver(topic, None)
            raise

    def telling(self, work: Callable[[Any], T], topic: str, *subjects: str) -> Callable[[Any], T]:
        """`work`, of which the other replicas are then told, and this one is not."""

        def work_and_tell(connection: Any) -> T:
            result = work(connection)
            for subject in subjects:
                changes.publish(connection, Change(self.id, topic, subject))
            return result

        return work_and_tell

    async def tell(self, topic: str, *subjects: str) -> None:
        """News for the other replicas that is not stored. It is lost if the database is away."""
        with contextlib.suppress(StoreError):
            await self.database.run(self.telling(lambda _: None, topic, *subjects))

    async def beat(self) -> None:
        """Report, and learn of the others. Raises StoreError."""
        exchange = partial(self.roster.exchange, own=self.roster.own(self._address, self._salt))
        sent = str(time.monotonic())
        self.roster.update(await self.database.run(self.telling(exchange, _HEARTBEAT, sent)))
        self._beats = {each: at for each, at in self._beats.items() if each == self.id or each in self.roster.replicas}

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            with contextlib.suppress(StoreError):
                await self.beat()
                await self.leases.release()

    async def _trust_once_caught_up(self) -> None:
        """A heartbeat comes after the news of each earlier change, but what has changed must still be read."""
        heard_up_to = self._heard_up_to
        for follower in self._access_followers:
            await follower.wait()
        self._trusted_until = heard_up_to + self.settings.max_outage

    async def _listen(self) -> None:
        while True:
            async with contextlib.aclosing(self.database.notifications(_SILENCE_SECONDS)) as payloads:
                async for payload in payloads:
                    self._hear(payload)
            await asyncio.sleep(_RETRY_SECONDS)

    def _hear(self, payload: str | None) -> None:
        if payload is None:
            if self._is_listening.is_set():
                for topic in list(self._subscribers):
                    self._deliver(topic, None)
            self._is_listening.set()
            return
        change = Change.parse(payload)
        if change.topic == _HEARTBEAT:
            self._beats[change.sender] = time.monotonic()
            if change.sender == self.id:
                self._heard_up_to = float(change.subject)
                self._renew_trust()
                # A heartbeat that timed out may commit late. A replica that is ready by it must not refuse work.
                self.database.stop_resting()
        elif change.sender != self.id:
            self._deliver(change.topic, change.subject)
