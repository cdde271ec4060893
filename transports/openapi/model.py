"""A compiled document, and the messages between the daemon and the compiler's process."""

import re
import struct
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct

Json = dict[str, Any]
BodyKind = Literal["json", "form", "multipart", "text", "file"]
VARIABLE = re.compile(r"\{([^{}]*)\}")  # in a path or a server
FRAME_LENGTH = struct.Struct("!Q")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Parameter(Struct, frozen=True, omit_defaults=True):
    """A parameter, or a field of a form."""

    name: str
    location: str  # path, query, header, cookie or body
    style: str = "form"
    explode: bool = True
    allows_reserved: bool = False
    takes_slashes: bool = False  # in the path
    is_scalar: bool = False  # it takes no list and no object
    is_file: bool = False
    media_type: str | None = None  # it is written as that, and has no style


class Body(Struct, frozen=True):
    kind: BodyKind
    media_type: str
    is_required: bool
    argument: str | None  # that holds all of it. Without one, each field is an argument
    field_names: dict[str, str]  # by argument
    fields: dict[str, Parameter]  # of a form, by name


class Plan(Struct, frozen=True):
    """How a tool's arguments become a request, and the response a result."""

    base_path: str | None  # if the operation has a server of its own
    parameters: dict[str, Parameter]  # by argument
    body: Body | None
    required: list[str]
    accept: str | None
    response_headers: list[str]
    response_schema: Json | None


class Operation(Struct, frozen=True, array_like=True, gc=False):
    """Its larger parts stay encoded until they are needed."""

    name: str
    method: str
    path: str
    tool: bytes  # JSON
    plan: bytes


class Job(Struct, frozen=True):
    location: str  # of the document, as a URL
    origin: str | None  # of the config's `url`
    # What the config sends with every request, so that no argument may.
    headers: frozenset[str]
    query: frozenset[str]
    slashes: frozenset[str] = frozenset()  # the path parameters that the config lets hold one


class Api(Struct, tag=True):
    title: str
    version: str
    url: str | None  # the document's server, unless the config has its own
    operations: list[Operation]
    unserved: dict[str, str]  # the reason, by method and path


class Wanted(Struct, tag=True):
    location: str


class Source(Struct, tag=True):
    location: str  # after redirects
    data: bytes


class Unusable(Struct, tag=True):
    reason: str


def origin_of(url: str) -> str:
    """Raises ValueError."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    return f"{parts.scheme}://{host}"


def is_remote(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    name = essence(media_type)
    return name.startswith("text/") or name.endswith(("/xml", "+xml", "yaml", "ndjson", "/jsonl", "/graphql"))
