"""Turns a call's arguments into a request. None of them can change the host, or leave its own place."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from msgspec import Raw, json

from transports.http.client.requests import Headers
from transports.openapi import bodies, styles
from transports.openapi.model import VARIABLE, Operation, Parameter, Plan
from transports.openapi.routes import Routes
from transports.openapi.styles import BadArguments

_KEPT_IN_PATH = "/%:@!$&'()*+,;="
_HEADER_VALUE = re.compile(r"[\t -~]*")
_DOT_SEGMENT = re.compile(r"/[\0- ]*\.\.?[\0- ]*($|[/;?#])")
_MOST_DECODINGS = 8
_LONGEST_PATH = 16_384  # few servers take as much
_EXPECTS_BODY = ("POST", "PUT", "PATCH")
_Given = list[tuple[Parameter, Any]]


class Request(NamedTuple):
    target: str
    headers: Headers
    body: bytes


class Writer:
    def __init__(self, url: str, configured: Mapping[str, str], routes: Routes) -> None:
        parts = urlsplit(url)
        self._base_path = parts.path
        self._query = parts.query
        self._configured = {name.lower(): value for name, value in configured.items()}
        self._routes = routes

    def write(self, operation: Operation, plan: Plan, arguments: dict[str, Raw]) -> Request:
        """Raises BadArguments."""
        _check_names(plan, arguments)
        values = {name: json.decode(arguments[name]) for name in plan.parameters if name in arguments}
        if nulls := [name for name, value in values.items() if value is None and name in plan.required]:
            raise BadArguments(f"{_quoted(nulls)} cannot be null")
        given = [(plan.parameters[name], value) for name, value in values.items() if value is not None]
        template, _, own_query = operation.path.partition("?")
        base_path = self._base_path if plan.base_path is None else plan.base_path
        target = quote(base_path.rstrip("/"), _KEPT_IN_PATH) + self._path(operation, template, given)
        fixed = quote("&".join(filter(None, (self._query, own_query))), _KEPT_IN_PATH + "?")
        if query := "&".join(filter(None, (fixed, *_pairs(plan, given, "query", fixed)))):
            target += f"?{query}"
        headers = list(self._headers(plan, given))
        media_type, body = (plan.body and bodies.write(plan.body, arguments)) or (None, b"")
        if media_type:
            headers.append(("Content-Type", media_type))
        if not body and operation.method in _EXPECTS_BODY:
            headers.append(("Content-Length", "0"))
        return Request(target, tuple(headers), body)

    def _path(self, operation: Operation, template: str, given: _Given) -> str:
        texts = {each.name: _in_path(operation, each, value) for each, value in given if each.location == "path"}
        pieces = VARIABLE.split(template)
        pieces[::2] = [quote(literal, _KEPT_IN_PATH) for literal in pieces[::2]]
        pieces[1::2] = [texts[name] for name in pieces[1::2]]
        path = "".join(pieces)
        if not texts:
            return path
        if len(path) > _LONGEST_PATH:
            raise BadArguments(f"the path may have {_LONGEST_PATH} characters at most")
        for reading in _readings(path):
            if _DOT_SEGMENT.search(reading):
                raise BadArguments("an argument in the path cannot be `.` or `..`, or hold one between slashes")
            if rival := self._routes.rival(operation, reading):
                raise BadArguments(f"with these arguments the path is that of another operation, `{rival.name}`")
        return path

    def _headers(self, plan: Plan, given: _Given) -> Iterator[tuple[str, str]]:
        if plan.accept and "accept" not in self._configured:
            yield "Accept", f"{plan.accept}, */*;q=0.8"
        for parameter, value in given:
            if parameter.location == "header":
                text = styles.single(parameter, value, str)
                if not _HEADER_VALUE.fullmatch(text):
                    raise BadArguments(f"`{parameter.name}` is a header, so it must be one line of ASCII")
                yield parameter.name, text
        fixed = self._configured.get("cookie", "")
        if cookies := list(_pairs(plan, given, "cookie", re.sub(r";\s*", "&", fixed))):
            yield "Cookie", "; ".join(filter(None, (fixed, *cookies)))


def _check_names(plan: Plan, arguments: dict[str, Raw]) -> None:
    known = list(plan.parameters)
    if plan.body:
        known += [plan.body.argument] if plan.body.argument else plan.body.field_names
    if unknown := [name for name in arguments if name not in known]:
        raise BadArguments(f"there is no argument {_quoted(unknown)}. The tool takes {_quoted(known) or 'none'}")
    if missing := [name for name in plan.required if name not in arguments]:
        raise BadArguments(f"{_quoted(missing)} must be given")


def _quoted(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _readings(path: str) -> Iterator[str]:
    """What may be taken for the path. Each proxy on the way may decode it once more, or fold characters into others."""
    reading = unquote(path)
    for _ in range(_MOST_DECODINGS):
        yield reading
        further = unquote(unicodedata.normalize("NFKC", reading).replace("\\", "/"))
        if further == reading:
            return
        reading = further
    raise BadArguments("an argument in the path is percent-encoded too many times. Give it as plain text")


def _may_name_the_top(operation: Operation, parameter: Parameter) -> bool:
    """An empty path reads the top folder, as in GitHub's `contents/{path}`."""
    is_last = operation.path.endswith(f"/{{{parameter.name}}}")
    return operation.method == "GET" and is_last and parameter.allows_reserved and "path" in parameter.name.lower()


def _in_path(operation: Operation, parameter: Parameter, value: Any) -> str:
    text = styles.single(parameter, value, styles.escaped)
    if not unquote(text).strip("/"):
        if _may_name_the_top(operation, parameter):
            return ""
        raise BadArguments(f"`{parameter.name}` is part of the path, so it cannot be empty")
    if parameter.allows_reserved:
        return text.replace("%2F", "/")
    # Many frameworks decode it before they choose a route, which may be one that the document leaves out.
    if not parameter.takes_slashes and ("%2F" in text or "%5C" in text):
        raise BadArguments(
            f"`{parameter.name}` is one segment of the path, so it cannot hold a slash. If the API takes one there, "
            f'the user can add "{parameter.name}" to `slashes` in this server\'s table'
        )
    return text


def _pairs(plan: Plan, given: _Given, location: str, fixed: str) -> Iterator[str]:
    configured = {name for name, _ in parse_qsl(fixed, keep_blank_values=True)}
    declared = {each.name for each in plan.parameters.values() if each.location == location}
    for parameter, value in given:
        if parameter.location == location:
            styles.check_names(parameter, value, configured | (declared - {parameter.name}))
            yield from (f"{name}={text}" for name, text in styles.pairs(parameter, value))
