"""The standard library's type hints as JSON Schema, and JSON values as those types."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import types
import typing
import uuid
from collections import abc
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from mcpgw.explain import explain
from mcpgw.publish.results import plain

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
SEQUENCES = {list: list, set: set, frozenset: frozenset, tuple: tuple, abc.Sequence: list, abc.Iterable: list}


class BeyondStandardLibrary(Exception):
    """The hint is one for pydantic."""


class Form(NamedTuple):
    schema: dict[str, Any]
    read: abc.Callable[[Any], Any] = lambda value: value  # takes a value that fits the schema


TEXT_FORMS = {
    datetime.date: Form({"type": "string", "format": "date"}, datetime.date.fromisoformat),
    datetime.datetime: Form(
        {"type": "string", "format": "date-time"},
        lambda text: datetime.datetime.fromisoformat(text.replace("Z", "+00:00")),  # Python 3.10 knows no Z.
    ),
    uuid.UUID: Form({"type": "string", "format": "uuid"}, uuid.UUID),
    Path: Form({"type": "string"}, Path),
}


def form_of(hint: Any, within: tuple[type, ...] = ()) -> Form:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Any or kind is object:
        return Form({})
    if kind is None or kind is types.NoneType:
        return Form({"type": "null"})
    if kind in SCALARS:
        return Form({"type": SCALARS[kind]}, kind)
    if kind in TEXT_FORMS:
        return TEXT_FORMS[kind]
    if kind is Annotated and all(isinstance(note, str) for note in parts[1:]):
        inner = form_of(parts[0], within)
        return Form({**inner.schema, "description": " ".join(parts[1:])}, inner.read)
    if kind is Literal or isinstance(kind, enum.EnumMeta):
        return choice(list(parts or hint))
    if kind is typing.Union or kind is types.UnionType:
        return union([form_of(part, within) for part in parts])
    if kind in SEQUENCES and (kind is not tuple or not parts or parts[-1] is ...):
        item = form_of(parts[0] if parts else Any, within)
        return Form({"type": "array", "items": item.schema}, lambda values: SEQUENCES[kind](map(item.read, values)))
    if kind is tuple:
        return row([form_of(part, within) for part in parts])
    if kind in (dict, abc.Mapping) and (not parts or parts[0] in (str, Any)):
        item = form_of(parts[1] if parts else Any, within)
        schema = {"type": "object", "additionalProperties": item.schema or True}
        return Form(schema, lambda values: {key: item.read(value) for key, value in values.items()})
    if getattr(kind, "_name", None) in ("Required", "NotRequired"):
        return form_of(parts[0], within)
    if isinstance(hint, type) and hint not in within and (dataclasses.is_dataclass(hint) or typing.is_typeddict(hint)):
        return record(hint, (*within, hint))
    raise BeyondStandardLibrary(hint)


def choice(options: list[Any]) -> Form:
    values = plain(options)
    kinds = {SCALARS.get(type(value), "null") for value in values}
    schema = {**({"type": kinds.pop()} if len(kinds) == 1 else {}), "enum": values}
    return Form(schema, lambda value: options[values.index(value)])


def union(forms: list[Form]) -> Form:
    def read(value: Any) -> Any:
        fitting = [form for form in forms if not explain(form.schema, value)]
        exact = [form for form in fitting if form.read is type(value)]  # 2 stays an int in `float | int`.
        return (exact or fitting or forms)[0].read(value)

    return Form({"anyOf": [form.schema for form in forms]}, read)


def row(forms: list[Form]) -> Form:
    def read(values: list[Any]) -> tuple[Any, ...]:
        for form, value in zip(forms, values, strict=True):
            if advice := explain(form.schema, value):
                raise ValueError(advice)
        return tuple(form.read(value) for form, value in zip(forms, values, strict=True))

    items = [form.schema for form in forms]
    return Form({"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}, read)


def record(kind: Any, within: tuple[type, ...]) -> Form:
    hints = typing.get_type_hints(kind, include_extras=True)
    if typing.is_typeddict(kind):
        # `__required_keys__` misses these marks under `from __future__ import annotations`.
        marks = {name: getattr(typing.get_origin(hint), "_name", None) for name, hint in hints.items()}
        required = [
            name
            for name, mark in marks.items()
            if mark == "Required" or (name in kind.__required_keys__ and mark != "NotRequired")
        ]
    else:
        fields = [field for field in dataclasses.fields(kind) if field.init]
        hints = {field.name: hints[field.name] for field in fields}
        required = [field.name for field in fields if field.default is field.default_factory is dataclasses.MISSING]
    whole = object_of({name: form_of(hint, within) for name, hint in hints.items()}, required)
    return Form(whole.schema, lambda values: kind(**whole.read(values)))


def object_of(forms: dict[str, Form], required: list[str], others: Form | None = None) -> Form:
    def read(values: dict[str, Any]) -> dict[str, Any]:
        converted = {}
        for name, value in values.items():
            try:
                converted[name] = (forms.get(name) or others or Form({})).read(value)
            except ValueError as error:
                raise ValueError(f"`{name}`: {error}") from None
        return converted

    properties = {name: form.schema for name, form in forms.items()}
    additional = False if others is None else others.schema
    return Form(
        {"type": "object", "properties": properties, "required": required, "additionalProperties": additional}, read
    )
