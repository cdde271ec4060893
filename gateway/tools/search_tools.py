"""The three tools that stand in for a long list."""

import textwrap

from msgspec import Raw, json

from gateway.catalog.waiting import Patience
from gateway.relay import resolver, routing
from gateway.relay.call import Call
from gateway.relay.resolver import Selection
from gateway.relay.route import Forward
from gateway.relay.scope import Scope
from gateway.servers.server import Server
from gateway.tools.definitions import READS, define, json_answer, mistake
from gateway.tools.search import Search
from mcpgw.errors import RpcError
from registry.tools import refs
from registry.tools.listing import Tool
from transports.protocol.messages import Fields, Json, read
from transports.protocol.revisions import INVALID_PARAMS

_DEFAULT_LIMIT = 5
_MOST_RESULTS = 50
_SUMMARY_CHARACTERS = 300
_MOST_PARAMETERS = 20
_MOST_PROBLEMS = 5
_NULL = Raw(b"null")
_NAME = {"type": "string", "description": "The tool's name, as search_tools gives it."}


class SearchTools:
    tool = define(
        "search_tools",
        "Find tools for a task. Many more tools are available than are listed, so search before you conclude that "
        "something cannot be done. Search for one step at a time. Then use describe_tool and call_tool.",
        {
            "query": {"type": "string", "description": "What the tool should do, in a few words."},
            "limit": {"type": "integer", "minimum": 1, "maximum": _MOST_RESULTS, "default": _DEFAULT_LIMIT},
        },
        required=["query"],
        annotations=READS,
    )

    def __init__(self, search: Search) -> None:
        self._search = search

    async def run(self, call: Call, arguments: Fields) -> Fields:
        scope = call.session.scope
        query = read(arguments, "query", str)
        limit = json.decode(arguments.get("limit", _NULL)) or _DEFAULT_LIMIT
        if query is None or not isinstance(limit, int | float) or limit < 1:
            return mistake("Give `query` as text, and `limit`, if at all, as a number from 1.")
        selection = await _whole_view(scope)
        found = await self._search.find(selection.by_server, query, int(min(limit, _MOST_RESULTS)))
        scope.shown.add_each(found.tools)
        answer: Json = {"tools": [_summary(tool) for tool in found.tools]}
        if not found.tools:
            servers = textwrap.shorten(", ".join(selection.by_server), 1000) or "none"
            answer["hint"] = f"Nothing matched. Try other words, or a server's name. The servers: {servers}."
        unlisted = [problem["message"] for problem in selection.problems if problem["code"] != "disabled"]
        if unlisted:
            answer["not_searched"] = unlisted[:_MOST_PROBLEMS]
        return self.present(answer)

    def present(self, answer: Json) -> Json:
        return json_answer(answer)


class DescribeTool:
    tool = define(
        "describe_tool",
        "Get a tool's full description and the JSON Schema of its arguments.",
        {"name": _NAME},
        required=["name"],
        annotations=READS,
    )

    def __init__(self, search: Search) -> None:
        self._search = search

    async def run(self, call: Call, arguments: Fields) -> Fields:
        scope = call.session.scope
        name = read(arguments, "name", str)
        if name is None:
            return mistake("Give `name` as text.")
        selection = await _whole_view(scope)
        if found := routing.find(scope, name, "tools"):
            server, tool = found
            scope.shown.add_each([tool])
            return self.describe(scope, server, tool)
        near = await self._search.find(selection.by_server, name, 3)
        hint = refs.did_you_mean(tool.offered_ref for tool in near.tools) or " Find one with search_tools."
        return mistake(f"There is no tool `{name[:200]}`.{hint}")

    def describe(self, scope: Scope, server: Server, tool: Tool) -> Json:
        return json_answer({**tool.decoded(), "name": tool.offered_ref})


class CallTool:
    tool = define(
        "call_tool",
        "Call a tool that search_tools found.",
        {
            "name": _NAME,
            "arguments": {"type": "object", "description": "As the tool's schema asks.", "additionalProperties": True},
        },
        required=["name"],
    )

    async def run(self, call: Call, arguments: Fields) -> Fields | Forward:
        name = read(arguments, "name", str)
        if name is None:
            raise RpcError(INVALID_PARAMS, "`call_tool` needs `name`, the name of a tool that a search has found.")
        inner = arguments.get("arguments", _NULL)
        is_object = inner == _NULL or read(arguments, "arguments", Fields) is not None
        if not is_object or arguments.keys() - {"name", "arguments"}:
            return mistake(
                "The tool was not called. Give `call_tool` only `name` and `arguments`, the latter as a JSON object."
            )
        return Forward(name, {} if inner == _NULL else inner)


async def _whole_view(scope: Scope) -> Selection:
    at_hand = await resolver.wait_for(scope, None, Patience(named=scope.view.grants))
    return await resolver.select(scope, scope.view, at_hand)


def _summary(tool: Tool) -> Json:
    """Enough to choose a tool, and often to call it. It goes by its ref, which no other tool can share."""
    definition = tool.decoded()
    description = " ".join(str(definition.get("description") or definition.get("title") or "").split())
    if len(description) > _SUMMARY_CHARACTERS:
        description = description[:_SUMMARY_CHARACTERS] + "…"
    schema = definition["inputSchema"]
    required = schema.get("required") or ()
    names = list(schema.get("properties") or ())[:_MOST_PARAMETERS]
    parameters = ", ".join(name if name in required else f"{name}?" for name in names)
    return {"name": tool.offered_ref, "description": description, "parameters": parameters[: 2 * _SUMMARY_CHARACTERS]}
