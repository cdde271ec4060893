"""Revocations that a replica could miss."""

import os
import signal
import time

import pytest

from gateway.team.forming import form
from gateway.team.tokens import StoredTokens
from gateway.team.users import Users
from registry.config import loader
from registry.config.team import resolve_oidc
from registry.users import User
from tests.support.postgres import query
from tests.support.project import eventually, until
from tests.support.raw_http import greeting
from tests.support.replicas import KEY, Replicas

MAX_OUTAGE = 5


@pytest.mark.anyio
async def test_the_revocation_of_a_user_who_has_long_been_idle_is_heard(project, database):
    """A task or an instance of theirs may still run."""
    oidc = {"issuer": "https://login.example", "client_id": "mcpgw"}
    project.write(http={}, team={"url": "https://mcp.example", "key": KEY, "database": database, "oidc": oidc})
    config = loader.load(project.config)
    team = form(project.location, lambda: config)
    async with team.database:
        users = Users(team, resolve_oidc(config))
        heard = []
        users.watch(heard.append)
        await users.sign_in(User("pat", "pat@example.com"), 60, None, "A browser")
        users.forget_idle(float("inf"), lambda _: False)
        await users.set_revoked("pat", "owner")
        await until(lambda: any(known.is_revoked for known in heard))


def test_a_replica_that_was_cut_off_serves_nobody_until_it_has_read_the_tokens_again(database):
    def last_heartbeat():
        return query(database, "SELECT * FROM replicas")

    with Replicas(database, 1) as team:
        team.write(team={"max_outage": MAX_OUTAGE}).start()
        client = team.http(0, team[0].new_token("agent"))
        assert client.post(greeting()).status == 200
        pid = team[0].pid
        os.kill(pid, signal.SIGSTOP)
        try:
            StoredTokens(database).revoke("agent")
            # Its readings of the tokens fail, while its heartbeats pass.
            query(database, "ALTER TABLE service_tokens RENAME TO away")
            time.sleep(MAX_OUTAGE)
        finally:
            os.kill(pid, signal.SIGCONT)
        for _ in range(2):
            before = last_heartbeat()
            eventually(lambda before=before: last_heartbeat() != before)
        assert client.post(greeting()).status == 503
        assert client.send("GET", "/readyz").status == 503

        query(database, "ALTER TABLE away RENAME TO service_tokens")
        eventually(lambda: client.send("GET", "/readyz").status == 200)
        assert client.post(greeting()).status == 401
