"""Typed functions as tools."""

import json
import sys

import pytest
from jsonschema import Draft202012Validator

from tests.publish.publishing import failure_of, published
from tests.support.wire import text

GOOD = {
    "lines": [{"product": "tea", "size": "l"}],
    "day": "2030-01-02",
    "to": {"city": "Oslo"},
    "pair": [1, "a"],
    "folder": "a/b",
    "amount": 2,
}


@pytest.fixture(scope="module")
def server():
    with published("plain:tools") as wire:
        yield wire


def test_a_signature_and_a_docstring_become_the_definition(server):
    assert server.tools["add"] == {
        "name": "add",
        "description": "Add two numbers.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "a": {"type": "integer"},
                "b": {"type": "integer", "description": "What to add.", "default": 1},
            },
            "required": ["a"],
            "additionalProperties": False,
        },
    }
    for tool in server.tools.values():
        Draft202012Validator.check_schema(tool["inputSchema"])


def test_arguments_arrive_as_their_hinted_types(server):
    Draft202012Validator(server.tools["typed"]["inputSchema"]).validate(GOOD)
    assert text(server.call("typed", **GOOD, note=None)) == (
        "[[Line(product='tea', size=<Size.LARGE: 'l'>)], datetime.date(2030, 1, 2), {'city': 'Oslo'}, (1, 'a'), "
        "PosixPath('a/b'), 2, 'slow', None]"
    )


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"lines": [{"size": "l"}]}, "`lines[0].product` is missing"),
        ({"lines": [{"product": "tea", "size": "xl"}]}, '`lines[0].size` must be "s" | "l"'),
        ({"day": "tomorrow"}, "`day`: Invalid isoformat"),
        ({"to": {"citty": "Oslo"}}, "Did you mean `city`?"),
        ({"pair": ["a", 1]}, "must be integer"),
        ({"pair": [1]}, "`pair` must have at least 2 items"),
        ({"amount": True}, "`amount` must be"),
        ({"colour": "red"}, "`colour` is not known"),
    ],
)
def test_a_bad_argument_is_named(server, change, complaint):
    assert complaint in failure_of(server.call("typed", **GOOD | change))


def test_free_keywords_pass_even_when_they_look_misspelt(server):
    assert server.call("search", limits=5)["structuredContent"] == {"limit": 1, "limits": 5}


def test_a_default_that_may_be_a_secret_is_not_listed(server):
    schema = server.tools["typed"]["inputSchema"]
    assert "secret" not in json.dumps(schema)
    assert schema["properties"]["speed"]["default"] == "slow"


def test_what_a_partial_fixes_cannot_be_changed(server):
    assert text(server.call("read_docs", name="a")) == "docs/a"
    assert "`folder` is not known" in failure_of(server.call("read_docs", name="a", folder="other"))


def test_an_object_keeps_its_state_between_calls(server):
    assert server.tools["count"]["description"] == "Count calls."
    assert [text(server.call("count")) for _ in range(2)] == ["1", "2"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("nothing", ""),
        ("record", '{"product": "tea", "size": "s"}'),
        ("list", '[1, [2], "2030-01-02", "nan"]'),
        ("generator", '["a", "b"]'),
        ("surrogate", "a?"),
        pytest.param("large", "é\n" * 2_000_000, id="large"),
    ],
)
def test_a_value_becomes_text(server, kind, expected):
    assert text(server.call("give", kind=kind)) == expected


def test_a_record_is_structured_and_bytes_are_media(server):
    assert server.call("give", kind="record")["structuredContent"] == {"product": "tea", "size": "s"}
    assert server.call("give", kind="png")["content"] == [
        {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
    ]
    assert server.call("give", kind="bytes")["content"][0]["resource"]["blob"] == "AAE="


@pytest.mark.parametrize(
    ("how", "said"), [("error", "ValueError: no such order"), ("exit", "SystemExit: 3"), ("cancel", "CancelledError")]
)
def test_a_failure_ends_one_call(server, how, said):
    assert failure_of(server.call("fail", how=how)).startswith(said)
    assert text(server.call("add", a=1)) == "2"


def test_pydantic_takes_over_for_its_own_types():
    person = {"name": "a", "friends": [{"name": "b"}]}
    with published("with_pydantic:invite", python=[sys.executable]) as server:
        invited = server.call("invite", person=person, _id=3, fee="1.10")
        refused = server.call("invite", person=person, _id=0)

    assert invited["structuredContent"] == {"name": "b 3 Decimal('1.10') a secret default", "friends": []}
    assert "`_id` must be more than 0" in failure_of(refused)
    schema = server.tools["invite"]["inputSchema"]
    assert schema["properties"]["fee"]["description"] == "In euros."
    assert "secret" not in json.dumps(schema, allow_nan=False)
