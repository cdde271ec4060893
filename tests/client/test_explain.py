import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import mcpgw
from mcpgw.explain import explain
from tests.support.project import scripted

LINE = {"type": "object", "properties": {"sku": {"type": "string"}, "count": {"type": "integer", "minimum": 1}}}
ORDER = {
    "type": "object",
    "properties": {
        "customer_id": {"type": "integer"},
        "speed": {"enum": ["slow", "fast"]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "parent": {"$ref": "#"},
    },
    "required": ["customer_id"],
    "$defs": {"line": {**LINE, "required": ["sku"], "additionalProperties": False}},
}
KEYS = st.sampled_from([*ORDER["properties"], *LINE["properties"]])
SCALARS = st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from([1.0, 1.5, "fast", ""])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3))


@pytest.mark.parametrize(
    ("arguments", "finding"),
    [
        ({}, "`customer_id` is missing. It must be integer."),
        ({"customerId": 1}, "`customerId` is not known. Did you mean `customer_id`?"),
        ({"customer_id": "1"}, '`customer_id` must be integer, not "1".'),
        ({"customer_id": True}, "`customer_id` must be integer, not true."),
        ({"customer_id": 1, "speed": "quick"}, '`speed` must be "slow" | "fast", not "quick".'),
        ({"customer_id": 1, "note": 5}, "`note` must be string | null, not 5."),
        ({"customer_id": 1, "lines": [{"sku": "a", "count": 0}]}, "`lines[0].count` must be at least 1."),
        ({"customer_id": 1, "lines": [{"sku": "a", "colour": 0}]}, "`lines[0].colour` is not known. Leave it out."),
        ({"customer_id": 1, "parent": {}}, "`parent.customer_id` is missing. It must be integer."),
    ],
)
def test_each_kind_of_mistake_is_named_with_the_expected_shape(arguments, finding):
    _, found, expected = explain(ORDER, arguments).splitlines()
    assert found == f"- {finding}"
    assert "lines?: [{sku: string, count?: integer}]" in expected


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from([*ORDER["properties"]]), VALUES, max_size=2))
def test_it_speaks_exactly_when_a_validator_would(arguments):
    arguments = {"customer_id": 1, **arguments}
    assert (explain(ORDER, arguments) is None) == Draft202012Validator(ORDER).is_valid(arguments)


@pytest.mark.parametrize(
    "schema",
    [True, {"type": "int"}, {"$ref": "#/properties/a"}, {"$ref": "other.json"}, {"required": 1, "properties": []}],
)
def test_a_schema_that_cannot_be_read_gives_no_advice(schema):
    assert explain({"properties": {"a": schema}}, {"a": {"b": 1}}) is None


def test_a_wide_recursive_schema_gives_short_advice_that_names_every_argument():
    schema = {"type": "object", "properties": {f"p{n}": {"$ref": "#"} for n in range(80)}}
    advice = explain(schema, {"p0": 1})
    assert "p79?: object" in advice
    assert len(advice) < 4000


def test_advice_follows_a_rejection_and_never_blocks_a_call(catalog, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([{"name": "order", "inputSchema": ORDER}]))
    lenient = mcpgw.resolve(scripted("--tools", tmp_path / "tools.json"))["order"]
    assert json.loads(lenient.call_for_model({"customerId": "1"}).text)["arguments"] == {"customerId": "1"}

    refuse = mcpgw.resolve("modern#refuse")[0]
    refuse.definition["inputSchema"] = ORDER
    error = {"code": -32602, "message": "Invalid params"}
    assert refuse.call({"error": error}).text == "Invalid params"
    assert refuse.call_for_model({"error": error}).text.startswith(f"Invalid params\n{explain(ORDER, {})}")
