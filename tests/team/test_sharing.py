"""What replicas share, in one process: the key, and news of changes."""

import asyncio
import contextlib
import time

import pytest

from gateway.team.forming import form
from mcpgw.errors import ConfigError
from registry.config import loader
from registry.secrets.sealer import Sealer
from registry.store import replicas
from registry.store.database import StoreError
from tests.support.postgres import free_port
from tests.support.project import until
from tests.support.replicas import KEY

NEW_KEY = "the key that takes the place of the first"
pytestmark = pytest.mark.anyio


@contextlib.asynccontextmanager
async def joined(project, database, key=KEY, salt=b"salt"):
    project.write(http={}, team={"url": "https://mcp.example", "key": key, "database": database})
    config = loader.load(project.config)
    team = form(project.location, lambda: config)
    try:
        team.salt = await team.open(salt)
        await team.join(lambda: ("127.0.0.1", 1))
        yield team
    finally:
        await team.close()
        await team.database.close()


def test_a_seal_opens_only_whole_with_its_key_and_for_its_purpose():
    sealed = Sealer([KEY]).seal_text(b"value", "link")
    assert Sealer([NEW_KEY, KEY]).unseal_text(sealed, "link") == b"value"
    assert Sealer([NEW_KEY]).unseal_text(sealed, "link") is None
    assert Sealer([KEY]).unseal_text(sealed, "cookie") is None
    for damaged in (sealed[:-2], sealed[:9], "", "é"):
        assert Sealer([KEY]).unseal_text(damaged, "link") is None


async def test_the_salt_outlasts_a_change_of_key_and_a_wrong_key_is_refused(project, database):
    async with joined(project, database, salt=b"first"):
        pass
    with pytest.raises(ConfigError, match="not the key that this database was sealed with"):
        async with joined(project, database, NEW_KEY):
            pass
    for key in ([NEW_KEY, KEY], NEW_KEY):
        async with joined(project, database, key) as team:
            assert team.salt == b"first"


async def test_each_replica_hears_of_a_change_once_and_is_told_if_it_may_have_missed_some(project, postgres, database):
    async with joined(project, database) as one, joined(project, database) as other:
        own, heard = [], []
        one.subscribe("users", own.append)
        other.subscribe("users", heard.append)
        assert await one.change(lambda _: 7, "users", "pat and sam") == 7
        assert own == ["pat and sam"]
        await until(lambda: heard)
        await asyncio.to_thread(postgres.stop)
        await asyncio.to_thread(postgres.start)
        await until(lambda: None in heard and None in own)
        assert heard == own == ["pat and sam", None]


def test_replicas_start_together_on_an_empty_database(pair):
    pair.write().start()
    assert [replica.status()["store_error"] for replica in pair] == [None, None]


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz"])
def test_a_database_that_cannot_be_reached_stops_the_start_and_its_password_is_not_shown(project, password):
    database = f"postgresql://mcpgw:{password}@127.0.0.1:{free_port()}/team"
    project.write(http={"port": 0}, team={"url": "https://mcp.example", "key": KEY, "database": database})
    said = project.run("serve", code=1).stderr
    assert "Error: PostgreSQL cannot be used" in said
    assert "hunter2" not in said and "Traceback" not in said


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"key": "short"}, "team.key: a key has 32"),
        ({"key": "${env:MCPGW_KEY}"}, "team.key: ${env:MCPGW_KEY} is not set"),
        ({"url": "http://mcp.example"}, "team.url: write https://"),
        ({"advertise": "10.0.0.5"}, "team.advertise: write http://"),
        ({"database": "mysql://db"}, "team.database: write a URL"),
    ],
)
def test_a_bad_setting_is_named_with_its_fix(project, keys, said):
    project.write(http={}, team={"url": "https://mcp.example", "key": KEY} | keys)
    with pytest.raises(ConfigError) as raised:
        form(project.location, lambda: loader.load(project.config, {}))
    assert said in str(raised.value)


async def test_a_replica_that_a_late_heartbeat_makes_ready_uses_the_database(project, postgres, database, monkeypatch):
    monkeypatch.setattr("registry.store.postgres._REST_SECONDS", 3600)
    async with joined(project, database) as team:
        team.fall_silent()
        team._trusted_until = 0
        with postgres.paused(), pytest.raises(StoreError, match="no answer"):
            await team.database.run(team.telling(lambda _: None, "heartbeat", str(time.monotonic())), seconds=0.5)
        await until(lambda: not team.is_cut_off)
        assert [each.id for each in await team.database.run(replicas.load)] == [team.id]
