"""The definitions that a client was last shown, by which it builds its calls."""

from collections.abc import Iterable, Mapping

from msgspec import Raw, json, structs

from gateway import limits
from gateway.relay.budgets import Budgets
from registry.tools import parameters
from registry.tools.listing import Tool
from transports.protocol.failure import Failure
from transports.protocol.messages import Json


class ToolChanged(Failure):
    def __init__(self, tool: Tool) -> None:
        self.definition: Json = tool.decoded()
        schema = json.encode(self.definition.get("inputSchema")).decode()
        description = self.definition.get("description")
        text = f"The parameters of `{tool.ref}` have changed, so the call was not sent. Call it again to fit these: "
        super().__init__("tool_changed", text + schema + (f"\nIts description: {description}" if description else ""))


class Shown:
    def __init__(self) -> None:
        self._by_server: dict[str, Mapping[str, Tool]] = {}
        self._earlier: dict[str, Raw] = {}  # input schemas from another connection, by ref or exposed name
        self.budgets: Budgets | None = None  # under which it was last given a list

    def listed_under(self, budgets: Budgets) -> None:
        self.budgets = budgets

    def add(self, server: str, tools: Mapping[str, Tool]) -> None:
        before = self._by_server.get(server)
        # A view's selection is shared by its clients, and is copied only if a client has seen two.
        self._by_server[server] = tools if before is None or before is tools else {**before, **tools}

    def add_all(self, by_server: Mapping[str, Mapping[str, Tool]]) -> None:
        for server, tools in by_server.items():
            if self._by_server.setdefault(server, tools) is not tools:
                self.add(server, tools)

    def add_each(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            self.add(tool.server, {tool.name: tool})

    def add_earlier(self, schemas: Mapping[str, Raw]) -> None:
        if len(self._earlier) < limits.LISTED_ITEMS:
            self._earlier.update(schemas)

    def of(self, tool: Tool) -> Tool:
        """A client that has asked for no list is taken to know the stored one."""
        tools = self._by_server.get(tool.server)
        if tools and tool.name in tools:
            return tools[tool.name]
        schema = self._earlier.get(tool.ref) or self._earlier.get(tool.exposed) or self._earlier.get(tool.offered_ref)
        return structs.replace(tool, definition=Raw(json.encode({"inputSchema": schema}))) if schema else tool

    def check(self, expected: Tool, current: Tool) -> None:
        """Raises if a call that was built for one may mean something else to the other. That shows the new one."""
        if not parameters.are_alike(expected, current):
            self.add_each([current])
            raise ToolChanged(current)

    def clear(self) -> None:
        self._by_server.clear()
