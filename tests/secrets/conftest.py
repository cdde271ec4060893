import pytest

from tests.secrets.service import SecretService


@pytest.fixture
def keyring(project):
    """A bus with no keyring on it yet. The project can reach no other bus, so the tester's own keyring is safe."""
    with SecretService(project.home) as service:
        project.env |= {"DBUS_SESSION_BUS_ADDRESS": service.address, "XDG_RUNTIME_DIR": str(service.folder)}
        yield service
