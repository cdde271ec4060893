"""LangChain's and LlamaIndex's tools, each published from its own environment."""

from tests.frameworks.model import OFFLINE
from tests.publish.publishing import failure_of, published
from tests.support.environments import python_of
from tests.support.wire import text


def publish_from(environment, home):
    python = [python_of(environment, with_client=True)]
    return published(f"with_{environment}:tools", python=python, env={**OFFLINE, "HOME": str(home)}, patience=120)


def test_langchain(home):
    with publish_from("langchain", home) as server:
        schema = server.tools["multiply"]["inputSchema"]
        assert (schema["properties"]["a"]["description"], schema["required"]) == ("The first.", ["a"])
        assert text(server.call("multiply", a=4)) == "8"
        assert "valid integer" in failure_of(server.call("multiply", a="many"))

        assert server.call("draw")["content"] == [
            {"type": "text", "text": "here"},
            {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        ]
        assert text(server.call("lookup", order="7")) == '{"state": "sent"}'
        assert failure_of(server.call("lookup", order="8")) == "no such order"

        (argument,) = server.tools["shout"]["inputSchema"]["properties"]
        assert text(server.call("shout", **{argument: "hi"})) == "HI"


def test_llamaindex(home):
    with publish_from("llamaindex", home) as server:
        assert server.tools["multiply"]["inputSchema"]["required"] == ["a"]
        assert server.call("multiply", a=4)["structuredContent"] == {"product": 8}
        assert "`a` must be integer" in failure_of(server.call("multiply", a="4"))
        assert text(server.call("read", name="a")) == "docs/a"
        assert "`folder` is not known" in failure_of(server.call("read", name="a", folder="other"))
        assert server.call("search", words="a", year=1)["structuredContent"] == {"words": "a", "year": 1}

        assert server.call("draw")["content"] == [
            {"type": "text", "text": "here"},
            {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
        ]
        assert "The office opens at nine." in text(server.call("ask", input="When?"))
        assert "The office opens at nine." in text(server.call("retrieve", input="When?"))
