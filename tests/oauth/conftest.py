import pytest

from tests.oauth.browser import with_browser
from tests.oauth.service import Service
from tests.secrets.leaks import FILE_STORE


@pytest.fixture
def service():
    with Service() as running:
        yield running


@pytest.fixture
def configure(project, service):
    """Writes a config in which the service is `notes`, with these keys in its table."""

    def write(**keys):
        return with_browser(project).write({"notes": {"url": service.url, **keys}}, gateway=FILE_STORE)

    write()
    yield write
    project.stop()  # before the service, which then has no open streams to wait for
