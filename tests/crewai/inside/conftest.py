import pytest

from tests.frameworks.model import Model


@pytest.fixture(scope="session")
def served_model():
    with Model() as model:
        yield model


@pytest.fixture(autouse=True)
def model(served_model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", served_model.env["OPENAI_BASE_URL"])
    served_model.script()
    return served_model
