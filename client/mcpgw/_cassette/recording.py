"""One request on its way into a cassette."""

from __future__ import annotations

from types import TracebackType
from typing import TYPE_CHECKING

from mcpgw._cassette import entries
from mcpgw._cassette.entries import Entry
from mcpgw._cassette.tape import Writer
from mcpgw.errors import CassetteError, McpgwError, RpcError
from mcpgw.link import gateway_code

if TYPE_CHECKING:
    from mcpgw.client import Client

_MASK_SECONDS = 30.0


class Recording:
    """Send the request inside it, and then save it. The daemon's error is an answer like any other."""

    def __init__(self, writer: Writer, client: Client, method: str, params: Entry) -> None:
        self._writer = writer
        self._client = client
        self._asked = entries.question(method, params, client.attachment.params)
        self._answer: Entry = {}

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: TracebackType | None) -> bool:
        if isinstance(error, RpcError):
            self._answer = {"error": {"code": error.code, "message": error.message, "data": error.data}}
        return isinstance(error, RpcError)

    def answered(self, result: Entry) -> None:
        self._answer = {"result": result}

    def save(self) -> Entry:
        """Gives the request's result, or raises its error."""
        try:
            entry = self._masked_entry()
        except McpgwError as error:
            if "result" in self._answer:
                raise CassetteError(f"The request was answered, but could not be recorded. {_cause(error)}") from None
        else:
            self._writer.add(entry)
        return entries.outcome(self._answer)

    def _masked_entry(self) -> Entry:
        entry = self._mask(self._asked | self._answer | self._about_the_view())
        if entries.question_of(entry) != self._asked:
            wildcard = entries.wildcard_for(self._asked)
            if wildcard != entries.MASK:
                entry |= self._mask(self._asked | {"wildcard": wildcard})
            entry["wildcard"] = wildcard
        return entry

    def _about_the_view(self) -> Entry:
        if "view" not in self._asked:
            return {}
        facts = {"searches": self._client.searches, "checksum": entries.checksum(self._client.attachment.params)}
        return {name: value for name, value in facts.items() if value}

    def _mask(self, fields: Entry) -> Entry:
        """Only the daemon knows the secrets."""
        return self._client.ask_daemon("mcpgw/mask", fields, None, _MASK_SECONDS)


def _cause(error: McpgwError) -> str:
    """A timeout and a lost connection have words about a call, which are true only of the masking."""
    if not isinstance(error, RpcError):
        return "The connection to the daemon has ended."
    if gateway_code(error) == "timeout":
        return f"The daemon did not mask it within {_MASK_SECONDS:g} s."
    return str(error)
