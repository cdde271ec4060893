"""JSON-RPC messages. Only the envelope is decoded: each field of a payload stays the bytes that it came as."""

import functools
import itertools
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import UNSET, DecodeError, Raw, Struct, UnsetType, ValidationError, json

from transports.protocol.revisions import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR

if TYPE_CHECKING:
    Fields = dict[str, Any]  # decoded as Raw; what we add may be any JSON value
else:
    Fields = dict[str, Raw]
Json = dict[str, Any]
Id = int | str
Data = bytes | bytearray
T = TypeVar("T")

MAX_NESTING = 190  # the Python SDK's parser stops at 200, and leaves such a request unanswered
LF, CR, BRACE = b"\n\r{"  # `in` finds a number in a short message ten times faster than it finds bytes

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
# A string that never ends matches too, or each quote in it would start a search to the end.
_STRING_OR_NON_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')
_ESCAPE = re.compile(rb"\\(?:u(?i:d[89ab][\da-f]{2})\\u(?i:d[c-f][\da-f]{2})|(u(?i:d[89a-f][\da-f]{2}))|.)")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[^"\\\x00-\x1f\x80-\xff]*")\s*'
_PLAIN_FIELDS = rb'(?:"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*,\s*)*'
_ID_FIRST = re.compile(rb"\s*\{\s*" + _PLAIN_FIELDS + _ID + rb",")
_ID_LAST = re.compile(rb",\s*" + _ID + rb'(?:,\s*"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*)*\}\s*\Z')
# Anchored, since a line of a JSON log may have an "id" and an "error" too, among fields of its own.
_REPLY = re.compile(rb'\s*\{\s*(?:"(?:jsonrpc|id)"\s*:\s*(?:"[^"]*"|[\w.+-]+)\s*,\s*)*"(?:result|error)"\s*:')
_METHOD = re.compile(rb'"method"\s*:\s*"([A-Za-z/]+)"')
_NAME = rb'"name"\s*:\s*"([ !#-\[\]-~]+)"'
_NAME_FIRST = re.compile(rb'"params"\s*:\s*\{\s*' + _NAME)
_NAME_LAST = re.compile(rb"\}\s*,\s*" + _NAME + rb"\s*\}[^{}]*\}\s*\Z")
_TRUE = Raw(b"true")
EDGE = 256  # how much of each end of an unreadable message is kept, to find its id


class Message(Struct, omit_defaults=True):
    jsonrpc: str
    id: Id | UnsetType | None = UNSET
    method: str | None = None
    params: Fields | None = None
    result: Fields | None = None
    error: Fields | None = None


class Malformed(Exception):
    """Bytes that are no message we can relay, and as much as can be told of whose they were."""

    def __init__(self, code: int, reason: str, data: Data) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
        self.head = bytes(data[:EDGE])
        self.ends = self.head + bytes(data[max(len(data) - EDGE, EDGE) :])
        found = _ID_FIRST.match(self.head) or _ID_LAST.search(bytes(data[-EDGE:]))
        self.id: Id | None = None
        if found:
            self.id = found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1])
        self.is_reply = _REPLY.match(self.head) is not None


class Oversized(Malformed):
    def __init__(self, reason: str, data: Data) -> None:
        super().__init__(INVALID_REQUEST, reason, data)


_decode = json.Decoder(Message).decode
_encode = json.Encoder().encode
decode_fields: Callable[[Raw], Fields] = json.Decoder(Fields).decode


def decode(data: Data) -> Message:
    try:
        if not data.isascii():
            data.decode()  # msgspec skips over a Raw value without checking this
        message = _decode(data)
    except ValidationError as error:
        code = INVALID_PARAMS if str(error).endswith("`$.params`") else INVALID_REQUEST
        raise Malformed(code, f"Not a JSON-RPC message: {error}", data) from None
    except RecursionError:
        raise Oversized("The message is nested too deeply", data) from None
    except (DecodeError, UnicodeDecodeError) as error:
        if data.startswith(BOM_UTF8 + b"{"):  # .NET writes one before its first line
            return decode(data[len(BOM_UTF8) :])
        # JavaScript writes half of a surrogate pair when it cuts an emoji in two. msgspec refuses those.
        if b"\\ud" in data or b"\\uD" in data:
            mended = _ESCAPE.sub(lambda found: b"\\ufffd" if found[1] else found[0], data)
            if mended != data:
                return decode(mended)
        raise Malformed(PARSE_ERROR, f"Not JSON: {error}", data) from None
    if message.jsonrpc != "2.0" or (message.method is None and message.result is None and message.error is None):
        raise Malformed(INVALID_REQUEST, "Not a JSON-RPC 2.0 request, notification or response", data)
    # Of a reply with both, the error counts.
    if message.error:
        message.result = None
    return message


def decode_from_server(data: Data) -> Message:
    """As `decode`, but a byte that is not UTF-8 becomes U+FFFD, and a number that JSON lacks becomes null."""
    try:
        return decode(data)
    except Malformed as malformed:
        # Most of what fails here is a line of a log, which is not worth a second look.
        if malformed.code != PARSE_ERROR or b'"jsonrpc"' not in data:
            raise
    text = data.decode(errors="replace").encode()
    return decode(_STRING_OR_NON_NUMBER.sub(lambda found: found[1] or b"null", text))


def decode_from_client(data: Data) -> Message:
    """As `decode`, but with the limit on nesting that shields a server shared with other clients."""
    message = decode(data)
    if len(data) > 2 * MAX_NESTING and data.count(b"[") + data.count(b"{") > MAX_NESTING:
        brackets = _STRING.sub(b"", data).translate(None, _NOT_BRACKETS)
        if max(itertools.accumulate(map(_STEP.__getitem__, brackets))) > MAX_NESTING:
            raise Oversized(f"The message is nested more than {MAX_NESTING} levels deep", data)
    return message


def decode_or_split(data: Data, decode_one: Callable[[Data], Message] = decode) -> Message | list[bytes]:
    """One message, or the undecoded parts of a batch, which revision 2025-03-26 allows. Raises Malformed."""
    try:
        return decode_one(data)
    except Oversized:
        raise
    except Malformed:
        if parts := batch_parts(data):
            return parts
        raise


def batch_parts(data: Data) -> list[bytes]:
    try:
        return [bytes(part) for part in json.decode(data, type=list[Raw])]
    except (DecodeError, RecursionError):
        return []


def encode(value: object) -> bytes:
    """JSON on one line."""
    data = _encode(value)
    # A payload that came over HTTP may be indented. In valid JSON a bare line break is only ever white space.
    return data.replace(b"\n", b" ").replace(b"\r", b" ") if LF in data or CR in data else data


def outline(ends: bytes) -> Message | None:
    """The id, the method and the tool's name of a message of which only the two ends were kept."""
    seen = Malformed(INVALID_REQUEST, "", ends)
    if seen.is_reply:
        return Message("2.0", seen.id, result={})
    method = _METHOD.search(ends)
    if method is None:
        return None
    name = _NAME_FIRST.search(ends) or _NAME_LAST.search(ends)
    params: Fields = {"name": name[1].decode()} if name else {}
    return Message("2.0", UNSET if seen.id is None else seen.id, method[1].decode(), params)


def is_error(result: Fields) -> bool:
    return "isError" in result and bool(result["isError"] == _TRUE)


def request_id_of(message: Message) -> Id | None:
    """The id of a request; None for a notification or a reply."""
    return message.id if message.method is not None and message.id is not UNSET else None


def notification(method: str, params: Fields | None = None) -> Message:
    return Message("2.0", UNSET, method, params)


def result_reply(request_id: Id, result: Fields) -> Message:
    return Message("2.0", request_id, None, None, result)


def error_reply(request_id: Id | None, code: int, text: str, data: object = None) -> Message:
    return Message("2.0", request_id, error={"code": code, "message": text, **({"data": data} if data else {})})


def read(fields: Mapping[str, Any] | None, key: str, kind: type[T]) -> T | None:
    """One field, decoded; None if it is absent or of another type."""
    value = fields.get(key) if fields else None
    if type(value) is not Raw:
        return value
    try:
        return _decoder(kind)(value)  # type: ignore[no-any-return,arg-type]
    except (DecodeError, RecursionError):
        return None


def read_id(fields: Mapping[str, Any] | None, key: str) -> Id | None:
    return read(fields, key, Id)  # type: ignore[arg-type]


@functools.cache
def _decoder(kind: Any) -> Callable[[Raw], Any]:
    return json.Decoder(kind).decode
