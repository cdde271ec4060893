"""What a sandboxed server sees of the disk and of other processes."""

import os
import sys

import psutil
import pytest

from tests.sandbox.user import User, errands, needs_bubblewrap
from tests.support.certificates import make_certificate
from tests.support.project import ROOT, alive, eventually
from transports.stdio.sandbox.program import Program

pytestmark = needs_bubblewrap
UNLISTABLE = {
    "missing": ({"read": ["~/nothing"]}, "does not exist"),
    "state": ({"read": ["~/.local/state/mcpgw/daemons"]}, "the gateway's"),
    "everything": ({"read": ["/"]}, "other processes"),
    "relative": ({"read": [".."]}, "whole home folder"),
    "changeable": ({"read": ["~/notes/out"], "write": ["~/notes"]}, "a link that it could change"),
}


@pytest.fixture(scope="module")
def user(module_home):
    with User(module_home) as user:
        home = user.home
        for name in ("secret", "notes/a", "notes/inbox/b", "disk/data/c", "project/README", "project/src/d"):
            user.file(name, name)
        user.file("project/.env", "KEY=of-the-env-file")
        user.file("project/config.toml~", "a backup")
        user.file("work/deep/fixed/e")
        (home / "notes/out").symlink_to(home / "secret")
        (home / "data").symlink_to("disk/data")
        servers = {
            "free": errands(False),
            "bare": errands(env={"TOKEN": "${env:KEY}"}),
            "notes": errands({"read": ["~/notes", "${env:HOME}/data"], "write": ["~/notes/inbox"]}),
            "here": errands({"write": ["."]}, cwd="client"),
            "home": errands({"read": ["~"]}),
            "work": errands({"write": ["~/work"], "read": ["~/work/deep/fixed"]}),
            "shim": {**errands(), "command": "tool", "args": [], "env": {"PATH": f"{home}/.local/bin:/usr/bin:/bin"}},
        }
        servers["trusting"] = errands(env=company_certificates(user))
        servers["misled"] = errands(env={"SSL_CERT_DIR": str(home), "CURL_CA_BUNDLE": str(home / "secret")})
        servers["prying"] = errands(env={"SSL_CERT_DIR": str(user.location.folder), "SSL_CERT_FILE": "/proc"})
        naming_a_script = {**servers["shim"], "args": [str(user.file("shop/settings.py"))]}
        servers["typed"] = naming_a_script
        servers["installed"] = {**naming_a_script, "source": "npm:tool@1.0.0"}
        install_as_pipx_does(user)
        yield user.write(servers | {name: errands(table) for name, (table, _) in UNLISTABLE.items()}).start()


def company_certificates(user):
    folder = user.file("company/hashed/notes", "private").parent.parent
    make_certificate(folder, "ca")
    user.file("company/both.pem", (folder / "ca.key").read_text() + (folder / "ca.pem").read_text())
    (folder / "hashed/1a2b3c4d.0").symlink_to("../ca.pem")
    os.mkfifo(folder / "hashed/pipe")
    return {"SSL_CERT_FILE": str(folder / "both.pem"), "SSL_CERT_DIR": f"{folder}/hashed:/usr/lib"}


def install_as_pipx_does(user):
    venv = user.home / ".local/share/tools/tool"
    user.command(sys.executable, "-m", "venv", "--without-pip", venv)
    package = next(venv.glob("lib/*/site-packages")) / "errands"
    user.file(package / "__init__.py", (ROOT / "tests/servers/errands.py").read_text())
    user.file(venv / "bin/tool", f"#!{venv}/bin/python\nimport errands\n").chmod(0o755)
    user.file(".local/share/private", "private")
    user.file(".local/bin/other")
    (user.home / ".local/bin/tool").symlink_to(venv / "bin/tool")


@pytest.fixture(scope="module")
def host(user):
    with user.host() as host:
        yield host


def test_it_reads_nothing_of_the_users_or_the_gateways(user, host):
    for path in map(str, (user.home / "secret", user.config, user.folder / ".env", user.location.record)):
        assert host.does("free", "read", path=path)
        assert "No such file" in host.fails("bare", "read", path=path)


def test_a_variable_for_certificates_shows_no_other_file(user, host):
    for path in (user.home / "secret", user.home / "notes/a"):
        assert "No such file" in host.fails("misled", "read", path=str(path))
    assert "No such file" in host.fails("prying", "read", path=str(user.location.record))
    assert [name for name in host.does("prying", "names", path="/proc") if name.isdigit()] == ["1", "2"]


def test_it_gets_the_certificates_that_its_variables_name_and_no_key(user, host):
    certificate = (user.home / "company/ca.pem").read_text()
    variables = host.does("trusting", "variables")
    assert host.does("trusting", "read", path=variables["SSL_CERT_FILE"]) == certificate
    hashed, systems = variables["SSL_CERT_DIR"].split(":")
    assert host.does("trusting", "names", path=hashed) == ["1a2b3c4d.0"] and systems == "/usr/lib"
    assert host.does("trusting", "read", path=f"{hashed}/1a2b3c4d.0") == certificate


@pytest.mark.parametrize("server", ["bare", "home"])
def test_it_cannot_open_the_socket(user, host, server):
    host.does("free", "open_socket", path=user.location.address())
    assert "No such file" in host.fails(server, "open_socket", path=user.location.address())


def test_it_has_no_other_process_and_no_descriptor_but_its_pipes(host):
    assert [name for name in host.does("bare", "names", path="/proc") if name.isdigit()] == ["1", "2"]
    assert [name.partition(":")[0] for name in host.does("notes", "descriptors")] == ["pipe"] * 3


def test_its_variables_reach_it_and_not_the_process_list(user, host):
    assert host.does("bare", "variables")["TOKEN"] == "of-the-env-file"
    for process in psutil.Process(user.pid).children():
        assert "of-the-env-file" not in repr([process.cmdline(), process.environ()])


def test_listed_folders_are_read_or_written_as_listed(user, host):
    assert host.does("notes", "read", path="~/notes/a") == "notes/a"
    assert host.does("notes", "read", path="~/data/c") == "disk/data/c"
    host.does("notes", "write", path="~/notes/inbox/new")
    assert (user.home / "notes/inbox/new").read_text() == "written"
    assert "Read-only" in host.fails("notes", "write", path="~/notes/a")
    assert "Read-only" in host.fails("notes", "write", path="/new")
    assert "No such file" in host.fails("notes", "read", path="~/notes/out")


def test_its_home_and_temp_folder_are_its_own_and_are_kept(user, host):
    paths = ("~/saved", f"/tmp/{user.home.name}.saved")
    for path in paths:
        host.does("bare", "write", path=path)
    assert not (user.home / "saved").exists()
    assert not os.path.exists(paths[1])
    with user.host() as later:
        for path in paths:
            assert later.does("bare", "read", path=path) == "written"
            assert "No such file" in later.fails("notes", "read", path=path)


def test_a_config_in_a_listed_folder_stays_hidden_also_after_it_is_saved_anew(user, host):
    assert host.does("here", "names", path=".") == ["README", "src"]
    host.does("here", "write", path="src/new")
    assert (user.folder / "src/new").exists()

    user.file("project/draft", user.config.read_text()).replace(user.config)
    user.own_everything()
    for server in ("here", "home"):
        assert host.does(server, "read", path=str(user.folder / "README")) == "project/README"
        assert "No such file" in host.fails(server, "read", path=str(user.config))
    for name in ("config.toml", ".env", "config.lock"):
        assert "Read-only" in host.fails("here", "write", path=name)


def test_a_listed_home_folder_is_shown_without_the_gateways_state(user, host):
    assert host.does("home", "read", path=str(user.home / "secret")) == "secret"
    assert host.does("home", "names", path=str(user.home / ".local/state/mcpgw")) == []
    host.does("home", "write", path="~/saved")


def test_it_cannot_move_the_folder_above_one_that_it_may_only_read(user, host):
    work = user.home / "work"
    assert "busy" in host.fails("work", "rename", path=str(work / "deep"), to=str(work / "aside"))
    host.does("work", "write", path=str(work / "deep/new"))


def test_a_link_that_it_left_in_its_home_does_not_lead_a_later_mount_astray(user, host):
    host.does("work", "names", path="~")
    kept = next(user.home.glob(".local/state/mcpgw/sandboxes/*/work/home"))
    (kept / "work").rename(kept / "aside")
    (kept / "work").symlink_to(user.home / "disk")
    with user.host() as later:
        assert later.does("work", "names", path="~/work") == ["deep"]
    assert not (kept / "work").is_symlink()


def test_a_program_under_the_home_folder_brings_its_venv_and_nothing_else(host):
    assert host.does("shim", "names", path="~/.local/share") == ["tools"]
    assert host.does("shim", "names", path="~/.local/bin") == ["tool"]
    host.does("shim", "names", path="~/.cache/pycache")
    assert "Read-only" in host.fails("shim", "write", path="~/.local/share/tools/tool/bin/tool")


def test_a_script_among_the_arguments_is_shown_unless_an_entry_may_have_named_it(host):
    assert host.does("typed", "names", path="~/shop") == ["settings.py"]
    assert "No such file" in host.fails("installed", "names", path="~/shop")


def test_a_path_that_cannot_be_listed_keeps_the_server_from_starting(user):
    findings = {each["server"]: each for each in user.json("doctor", code=1) if each["check"] == "connection"}
    for name, (_, why) in UNLISTABLE.items():
        assert why in findings[name]["message"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_no_process_is_left(home, ending):
    with User(home).write({"bare": errands()}).start() as user, user.host() as host:
        host.does("bare", "leave_a_child")
        family = psutil.Process(user.pid).children(recursive=True)
        eventually(lambda: any(alive(each.pid) and each.name() == "sleep" for each in family))
        getattr(user, ending)()
        eventually(lambda: not any(alive(each.pid) for each in family))


def test_a_shim_brings_its_version_manager_and_a_planted_link_brings_nothing(home):
    user = User(home)
    shim = user.file(".pyenv/shims/python", "#!/bin/sh\n")
    shim.chmod(0o755)
    user.file(".pyenv/versions/3.12/bin/python")
    version = user.file("project/.python-version")
    (user.folder / "server.py").symlink_to(user.file(".ssh/key"))
    (user.folder / ".tool-versions").symlink_to(home / ".ssh/key")
    files = Program(user.folder, os.defpath, home).files(shim, [user.folder / "server.py"])
    assert {path for path in files if path.is_relative_to(home)} == {shim, home / ".pyenv", version}
