"""Why a server may have rejected some arguments, in words that a model can act on.

This is advice after the fact, never a gate: it runs only once a call has failed, and says nothing where it is unsure.
"""

from __future__ import annotations

import difflib
import json
import operator
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mcpgw.schemas import TYPES, Schema, alternatives, followed, listed, properties, required, type_of, types

_MOST_FINDINGS = 10
_DEEPEST_CHECK = 8
_DEEPEST_SHAPE = 4
_LONGEST_SHAPE = 1500
_LONGEST_VALUE = 60
_BOUNDS = {
    "minimum": ("number", operator.ge, "be at least {}"),
    "maximum": ("number", operator.le, "be at most {}"),
    "exclusiveMinimum": ("number", operator.gt, "be more than {}"),
    "exclusiveMaximum": ("number", operator.lt, "be less than {}"),
    "minLength": ("string", operator.ge, "have at least {} characters"),
    "maxLength": ("string", operator.le, "have at most {} characters"),
    "minItems": ("array", operator.ge, "have at least {} items"),
    "maxItems": ("array", operator.le, "have at most {} items"),
}


def explain(schema: Schema, arguments: Any) -> str | None:
    """What does not fit the schema, and the shape that would. None if all seems to fit."""
    findings = list(islice(_findings(schema, json.loads(json.dumps(arguments)), "", schema, 0), _MOST_FINDINGS))
    if not findings:
        return None
    lines = ["The arguments do not fit this tool:", *(f"- {finding}" for finding in findings)]
    return "\n".join([*lines, f"Expected (? marks what is optional): {shape(schema, schema)}"])


def shape(schema: Any, root: Schema, depth: int = _DEEPEST_SHAPE, room: int = _LONGEST_SHAPE) -> str:
    """A schema in brief, such as `{path: string, lines?: [integer]}`. Depth is given up until it fits the room."""
    text = ""
    for piece in _pieces(schema, root, depth):
        text += piece
        if len(text) > room:
            return shape(schema, root, depth - 1, room) if depth > 1 else _cut(text, room)
    return text


def _pieces(schema: Any, root: Schema, depth: int) -> Iterator[str]:
    schema = followed(schema, root)
    if values := _allowed_values(schema):
        yield " | ".join(map(_brief, values))
    elif depth and properties(schema):
        needed = required(schema)
        for index, (name, each) in enumerate(properties(schema).items()):
            yield f"{', ' if index else '{'}{name}{'' if name in needed else '?'}: "
            yield from _pieces(each, root, depth - 1)
        yield "}"
    elif depth and alternatives(schema):
        for index, each in enumerate(alternatives(schema)):
            yield " | " if index else ""
            yield from _pieces(each, root, depth - 1)
    elif depth and "items" in schema:
        yield "["
        yield from _pieces(schema["items"], root, depth - 1)
        yield "]"
    else:
        inner = (name for each in alternatives(schema) for name in types(followed(each, root)))
        yield " | ".join(types(schema) or dict.fromkeys(inner)) or "any"


def _findings(schema: Any, value: Any, path: str, root: Schema, depth: int) -> Iterator[str]:
    if depth > _DEEPEST_CHECK:
        return
    schema = followed(schema, root)
    subject = f"`{path}`" if path else "the arguments"
    allowed = _allowed_values(schema)
    branches = [each for each in alternatives(schema) if _has_type(followed(each, root), value)]
    if not _has_type(schema, value) or (allowed and value not in allowed) or (alternatives(schema) and not branches):
        yield f"{subject} must be {shape(schema, root, 2)}, not {_brief(value)}."
        return
    for keyword, (kind, holds, demand) in _BOUNDS.items():
        bound = schema.get(keyword)
        applies = type(bound) in (int, float) and _has_type({"type": kind}, value)
        if applies and not holds(value if kind == "number" else len(value), bound):
            yield f"{subject} must {demand.format(bound)}."
    if isinstance(value, dict):
        yield from _in_object(schema, value, path, root, depth)
    elif isinstance(value, list) and "prefixItems" not in schema:
        for index, item in enumerate(value):
            yield from _findings(schema.get("items"), item, f"{path}[{index}]", root, depth + 1)
    if branches:
        tried = (list(islice(_findings(each, value, path, root, depth + 1), _MOST_FINDINGS)) for each in branches)
        yield from min(tried, key=len)


def _in_object(schema: Schema, value: dict[str, Any], path: str, root: Schema, depth: int) -> Iterator[str]:
    known, prefix = properties(schema), f"{path}." if path else ""
    absent = {_folded(name): name for name in (*known, *required(schema)) if name not in value}
    for name, item in value.items():
        others = schema.get("additionalProperties") if "patternProperties" not in schema else True
        if name in known or isinstance(others, dict):
            yield from _findings(known.get(name, others), item, prefix + name, root, depth + 1)
        elif close := difflib.get_close_matches(_folded(name)[:_LONGEST_VALUE], absent, 1):
            yield f"`{prefix}{name}` is not known. Did you mean `{absent.pop(close[0])}`?"
        elif others is False:
            yield f"`{prefix}{name}` is not known. Leave it out."
    for name in required(schema):
        if name in absent.values():
            yield f"`{prefix}{name}` is missing. It must be {shape(known.get(name), root, 2)}."


def _has_type(schema: Schema, value: Any) -> bool:
    allowed, actual = set(types(schema)), type_of(value)
    if not allowed or not allowed <= TYPES or actual in allowed:
        return True
    if actual == "number":
        return "integer" in allowed and value.is_integer()
    return (actual == "integer" and "number" in allowed) or (value is None and schema.get("nullable") is True)


def _allowed_values(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else listed(schema, "enum")


def _folded(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")


def _brief(value: Any) -> str:
    return _cut(json.dumps(value, ensure_ascii=False), _LONGEST_VALUE)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"
