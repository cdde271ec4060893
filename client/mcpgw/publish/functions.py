"""A typed function as a tool. Pydantic is imported only for a signature that the standard library cannot describe."""

from __future__ import annotations

import asyncio
import functools
import inspect
import sys
import typing
from collections.abc import AsyncIterator, Callable
from enum import Enum
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any

from mcpgw.errors import ConfigError
from mcpgw.explain import explain
from mcpgw.publish.hints import BeyondStandardLibrary, Form, form_of, object_of
from mcpgw.publish.published import Published, Refused, check, is_a, without_text_defaults
from mcpgw.publish.results import plain


def from_function(function: Callable[..., Any], fallback_name: str) -> Published:
    inner = function.func if isinstance(function, functools.partial) else function
    name = getattr(inner, "__name__", "<lambda>").replace("<lambda>", fallback_name)
    parameters = parameters_of(function, inner, name)
    try:
        form, is_checked = standard_form(parameters), False
    except BeyondStandardLibrary as reason:
        form, is_checked = pydantic_form(parameters, name, reason), True
    by_position = [each for each in parameters if each.kind is Parameter.POSITIONAL_ONLY]

    async def run(arguments: dict[str, Any]) -> Any:
        if not is_checked:
            check(form.schema, arguments)
        try:
            values = form.read(arguments)
        except ValueError as error:
            raise Refused(explain(form.schema, arguments) or str(error)) from None
        positional = [values.pop(each.name, each.default) for each in by_position]
        output = await asyncio.to_thread(function, *positional, **values)
        if isinstance(output, AsyncIterator):
            return [each async for each in output]
        return await output if inspect.isawaitable(output) else output

    shown = {**form.schema, "properties": without_text_defaults(form.schema["properties"])}
    return Published(name, inspect.getdoc(inner) or "", shown, run)


def parameters_of(function: Callable[..., Any], inner: Any, name: str) -> list[Parameter]:
    """The parameters that a caller may give, with their hints evaluated."""
    # What a partial has fixed, such as a folder or a key, is not for callers to see or change.
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    try:
        parameters = [
            each
            for each in inspect.signature(function).parameters.values()
            if each.kind is not Parameter.VAR_POSITIONAL and each.name not in fixed
        ]
        written = {each.name: each.annotation for each in parameters if each.annotation is not Parameter.empty}
        names = vars(sys.modules.get(inspect.unwrap(inner).__module__, typing))
        hints = typing.get_type_hints(SimpleNamespace(__annotations__=written), names, include_extras=True)
    except (NameError, ValueError) as error:
        raise ConfigError(f"cannot read the signature of {name}: {error}") from None
    return [
        each.replace(annotation=hints.get(each.name, Any))
        for each in parameters
        if not (fixed and each.kind is Parameter.VAR_KEYWORD)
    ]


def standard_form(parameters: list[Parameter]) -> Form:
    forms, required, others = {}, [], None
    for each in parameters:
        if is_a(each.default, "pydantic", "FieldInfo"):
            raise BeyondStandardLibrary(each.default)
        form = form_of(hint_of(each))
        if each.kind is Parameter.VAR_KEYWORD:
            others = form
        elif each.default is Parameter.empty:
            forms[each.name] = form
            required.append(each.name)
        else:
            forms[each.name] = Form({**form.schema, "default": default_of(each)}, form.read)
    return object_of(forms, required, others)


def hint_of(parameter: Parameter) -> Any:
    """`limit: int = None` is common, and means optional."""
    hint = parameter.annotation
    return typing.Optional[hint] if parameter.default is None and hint is not Any else hint  # noqa: UP045


def default_of(parameter: Parameter) -> Any:
    return plain(parameter.default) if isinstance(parameter.default, (str, int, float, Enum)) else None


def pydantic_form(parameters: list[Parameter], name: str, reason: BeyondStandardLibrary) -> Form:
    try:
        import pydantic
    except ImportError:
        raise ConfigError(
            f"{name} takes {reason}, which needs pydantic in the environment of {sys.executable}"
        ) from None

    # By alias, since a model's field cannot be named `_id`, `copy` or `model_config`.
    named = {f"p{index}": each for index, each in enumerate(parameters) if each.kind is not Parameter.VAR_KEYWORD}
    fields: dict[str, Any] = {
        key: (
            Annotated[hint_of(each), pydantic.Field(alias=each.name)],
            ... if each.default is Parameter.empty else each.default,
        )
        for key, each in named.items()
    }
    config = pydantic.ConfigDict(extra="forbid" if len(named) == len(parameters) else "allow")
    try:
        model = pydantic.create_model(name, __config__=config, **fields)
        schema = model.model_json_schema()
    except pydantic.PydanticUserError as error:
        raise ConfigError(f"{name} takes a type that has no JSON form: {error.message.split('. ')[0]}") from None

    def read(arguments: dict[str, Any]) -> dict[str, Any]:
        values = model.model_validate(arguments)
        return {**(values.model_extra or {}), **{each.name: getattr(values, key) for key, each in named.items()}}

    return Form(schema, read)
