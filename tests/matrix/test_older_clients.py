"""What a client cannot read in its revision, it gets as text."""

import json

import pytest

from tests.support.project import scripted
from tests.support.wire import MODERN, modern_meta, text

AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "file:///report.pdf", "name": "report"}
SERVER = "modern-http-private"


@pytest.mark.parametrize(
    ("revision", "types"),
    [
        ("2024-11-05", ["text", "text"]),
        ("2025-03-26", ["audio", "text"]),
        ("2025-06-18", ["audio", "resource_link"]),
        (MODERN, ["audio", "resource_link"]),
    ],
)
def test_content_types_newer_than_the_client(connect, revision, types):
    blocks = connect(revision, SERVER).call("reply", result={"content": [AUDIO, LINK]})["content"]

    assert [block["type"] for block in blocks] == types
    assert "audio/wav" in json.dumps(blocks[0])
    assert LINK["uri"] in json.dumps(blocks[1])


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26"])
def test_structured_content_alone_is_also_text_for_a_client_from_before_it(connect, revision):
    result = connect(revision, SERVER).call("reply", result={"content": [], "structuredContent": {"sum": 3}})

    assert json.loads(text(result)) == {"sum": 3}


@pytest.mark.parametrize("value", [[1, 2], "three", 0, False])
def test_structured_content_that_is_no_object_is_text_for_a_legacy_client(connect, value):
    legacy, modern = connect("legacy", SERVER), connect("modern", SERVER)
    result = {"content": [], "structuredContent": value}

    assert json.loads(text(legacy.call("reply", result=result))) == value
    assert modern.call("reply", result=result)["structuredContent"] == value
    legacy.check_received()


def test_an_output_schema_that_is_no_object_is_kept_from_a_legacy_client(project):
    tool = {"name": "numbers", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}}
    (project.folder / "tools.json").write_text(json.dumps([tool]))
    project.write({"server": scripted("--tools", "tools.json", prefix="")})

    assert project.wire().result("tools/list", {"_meta": modern_meta()})["tools"] == [tool]
    assert project.wire().initialize().result("tools/list")["tools"] == [
        {"name": "numbers", "inputSchema": {"type": "object"}}
    ]
