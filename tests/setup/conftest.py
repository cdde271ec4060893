import pytest


@pytest.fixture
def project(project):
    """One with no session bus, and so no keyring, whatever the machine has."""
    project.env["XDG_RUNTIME_DIR"] = str(project.home / "run")
    return project


@pytest.fixture
def user(project):
    """A project whose config keeps secrets in a file."""
    project.config.write_text('[gateway]\nsecrets = "file"\n')
    return project
