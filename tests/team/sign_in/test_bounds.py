"""What is evicted when registrations and sign-ins pile up, and what expires."""

import asyncio
import time
from functools import partial

from gateway.team.passes import Pass
from gateway.team.team import Team
from gateway.team.users import REUSE_SECONDS, Users
from registry.config.team import OidcConfig, TeamConfig
from registry.store import oauth_clients
from registry.store import users as table
from registry.store.sqlite import Sqlite
from registry.users import User
from tests.support.project import until
from tests.support.replicas import KEY

PAT = User("1", "pat")


def with_users(folder, test):
    async def run():
        database = Sqlite(folder / "store.db")
        team = Team(TeamConfig(url="https://mcp.example.com", advertise=None, database=None, keys=(KEY,)), database)
        try:
            await test(Users(team, OidcConfig("", "", None, [], None, "email", "groups", 60, [], [], False)), database)
        finally:
            await database.close()

    asyncio.run(run())


def test_registrations_that_no_user_let_in_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setattr(oauth_clients, "MOST_UNUSED", 2)

    async def test(_, database):
        for moment, name in enumerate("abcde"):
            await database.run(partial(oauth_clients.add, client_id=name, description="{}", now=moment))
            await database.run(partial(oauth_clients.mark_used, client_id="a", now=moment))
        assert [name for name in "abcde" if await database.run(partial(oauth_clients.find, client_id=name))] == [*"ade"]

    with_users(tmp_path, test)


def test_the_sign_in_that_was_refreshed_longest_ago_is_evicted(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MOST_GRANTS", 2)

    async def test(users, _):
        first, _second = [await users.sign_in(PAT, 60, "host", "A host") for _ in range(2)]
        await users.redeem(Pass(PAT.id, first.id, 0))
        third = await users.sign_in(PAT, 60, "host", "A host")
        assert (await users.standings())[0].grants.keys() == {first.id, third.id}

    with_users(tmp_path, test)


def test_what_ends_with_time(tmp_path, monkeypatch):
    async def test(users, _):
        now = time.time()
        short, long = [await users.sign_in(PAT, seconds, "host", "A host") for seconds in (REUSE_SECONDS, 3600)]
        expiring = Pass(PAT.id, short.id, int(now) + REUSE_SECONDS)
        token = users.passes.issue("access", expiring)
        refresh = Pass(PAT.id, long.id, 0, generation=1)
        for held in (Pass(PAT.id, long.id, 0), refresh, refresh):
            assert await users.redeem(held)
        assert users.passes.read("access", token) and await users.holder(expiring)

        later = time.time() + REUSE_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert not users.passes.read("access", token)
        assert not await users.holder(expiring) and not await users.redeem(expiring)
        assert await users.holder(refresh)
        assert not await users.redeem(refresh) and not await users.holder(refresh)

    with_users(tmp_path, test)


def test_other_users_sign_ins_do_not_hold_up_the_news_of_a_revocation(tmp_path):
    async def test(users, _):
        await users.sign_in(PAT, 60, None, "A browser")
        await until(lambda: users.known(PAT.id))
        read, others, heard_after = users.standings, [], []

        async def read_as_another_signs_in(ids):
            found = await read(ids)
            if len(others) < 10:
                others.append(await users.sign_in(User(f"other{len(others)}", "sam"), 60, None, "A browser"))
            return found

        users.standings = read_as_another_signs_in
        users.watch(lambda known: known.is_revoked and heard_after.append(len(others)))
        await users.set_revoked(PAT.id, "owner")
        await until(lambda: heard_after and len(others) == 10)
        assert heard_after == [1]

    with_users(tmp_path, test)
