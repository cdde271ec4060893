"""The tests here share two replicas and an OAuth server, and each test has users of its own."""

import secrets
import shlex
import sys

import pytest

from tests.oauth.service import Service
from tests.sandbox.user import errands
from tests.support.project import ROOT, scripted
from tests.support.replicas import Replicas
from tests.team.credentials.members import Member

TOKEN = {"TOKEN": "${user:token}"}


def diary():
    """It keeps its stderr in its home folder, and each word there is a tool at its next start."""
    server = scripted("echo")
    script = f"touch ~/words; exec {shlex.join([server['command'], *server['args']])} $(cat ~/words) 2>>~/words"
    return {"command": "sh", "args": ["-c", script], "sandbox": {"read": [str(ROOT), sys.base_prefix]}}


@pytest.fixture(scope="package")
def service():
    with Service() as running:
        running.metadata_path = "/elsewhere"  # only a challenge names it
        yield running


@pytest.fixture(scope="package")
def team(postgres, provider, service):
    servers = {
        "notes": {"url": service.url, "oauth": {"per_user": True}},
        "code": scripted("echo", "hidden", env=TOKEN),
        "mirror": scripted(env={"APP_USER": "${user:token}"}) | {"args": [str(ROOT / "tests/servers/mirror.py"), "m"]},
        "pooled": scripted(env=TOKEN, shared=True),
        "broken": scripted(env={"KEY": "${user:key}"}) | {"args": ["-c", "raise SystemExit(3)"]},
        "plain": scripted(),
        "boxed": errands(),
        "files": scripted(cwd="client"),
        "diary": diary(),
    }
    profiles = {
        "eng": {"members": ["group:eng"], "mcps": ["notes", "code#echo", "plain"]},
        "lab": {"members": ["group:lab"], "mcps": ["mirror", "pooled", "broken"]},
        "finders": {"members": ["group:finders"], "mcps": ["code"], "search": True},
        "ops": {"members": ["group:ops"], "mcps": ["boxed"]},
        "writers": {"members": ["group:writers"], "mcps": ["files"]},
        "diarists": {"members": ["group:diarists"], "mcps": ["diary"]},
    }
    with Replicas(postgres.new_database(), 2) as replicas:
        replicas.write(servers, team={"oidc": provider.oidc, "instances_per_user": 8}, profiles=profiles)
        yield replicas.start()


@pytest.fixture
def member(team):
    return lambda *groups: Member(team, f"u{secrets.token_hex(4)}", *groups or ["eng"])
