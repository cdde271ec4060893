"""A request's body, as a JSON-RPC message within the limit of size."""

import asyncio
import contextlib

from gateway.listeners.http.refusal import Refusal, past_limit
from gateway.listeners.http.request import Request
from transports.protocol.failure import TooLarge
from transports.protocol.framing import Bounded
from transports.protocol.messages import Data, Malformed, Message, Oversized, decode_from_client, decode_or_split

_START_SECONDS = 0.25


def require_json(request: Request) -> None:
    if not request.head.is_json:
        raise Refusal(415, "Send the body with Content-Type: application/json.")


async def read(request: Request, limit: int, *, to_the_end: bool = False) -> tuple[Data, bool]:
    """The body, and whether it is whole. `to_the_end` reads on, keeping nothing, for an id that stands last."""
    if not to_the_end and (request.length or 0) > limit:
        return await _start_of(request), False
    collected = Bounded(limit)
    while (piece := await request.next_piece()) is not None:
        collected.add(piece)
        if request.is_complete or (collected.size > limit and not to_the_end):
            return collected.take()
    raise Refusal(400, "The request ended before its body did.")


async def gather(request: Request, limit: int) -> None:
    """Wait until the request is complete, and leave its body to be taken. Raises Oversized."""
    if not request.is_complete:
        data, is_whole = await read(request, limit)
        _require_within(data, is_whole, limit)
        request.put_back(bytes(data))


def message_in(data: Data, is_whole: bool, limit: int) -> Message | list[bytes]:
    """Raises Malformed."""
    _require_within(data, is_whole, limit)
    return decode_or_split(data, decode_from_client)


def refusal_of(error: Malformed) -> Refusal:
    request_id = None if error.is_reply else error.id
    if isinstance(error, Oversized):
        return past_limit(413, "too_large", error.reason, request_id)
    return Refusal(400, error.reason, code=error.code, request_id=request_id)


def _require_within(data: Data, is_whole: bool, limit: int) -> None:
    if not is_whole or len(data) > limit:
        raise Oversized(f"The request was not sent on: {TooLarge(limit).message}.", data)


async def _start_of(request: Request) -> bytes:
    """It names the tool, for the call log. A client that has yet to send it is not kept waiting."""
    if b"expect" not in request.head.headers:
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(request.next_piece(), _START_SECONDS) or b""
    return b""
