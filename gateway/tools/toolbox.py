"""The local tools, what they keep, and which of them a scope is offered."""

from collections.abc import Mapping

from gateway.relay.call import Call
from gateway.relay.route import LocalTool
from gateway.relay.scope import Scope
from gateway.servers.servers import Servers
from gateway.tools.code.discovery import DescribeSignature, SearchBriefly
from gateway.tools.code.learned import Learned
from gateway.tools.code.run_code import RunCode
from gateway.tools.code.unfinished import Unfinished
from gateway.tools.results.fitting import Fitting
from gateway.tools.results.held import HeldResults
from gateway.tools.results.read_result import ReadResult
from gateway.tools.search import Search
from gateway.tools.search_tools import CallTool, DescribeTool, SearchTools
from gateway.tools.workers import Workers
from transports.protocol.messages import Fields
from transports.stdio.reaper import Reaper


class Toolbox:
    def __init__(self, servers: Servers, search: Search, reaper: Reaper) -> None:
        self._workers = Workers(reaper)
        self._held = HeldResults()
        self._fitting = Fitting(self._held)
        learned = Learned()
        reader = ReadResult(self._held, self._workers)
        self._runner = RunCode(self._workers, self._fitting, learned, Unfinished(servers))
        self._for_budgets = _by_name(reader)
        self._for_search = _by_name(SearchTools(search), DescribeTool(search), CallTool())
        describer = DescribeSignature(search, learned)
        self._for_code = _by_name(SearchBriefly(search), describer, reader, self._runner)

    def offered(self, scope: Scope) -> Mapping[str, LocalTool]:
        if scope.runs_code:
            return self._for_code
        return (self._for_search if scope.searches else {}) | (self._for_budgets if scope.has_budget else {})

    def fit(self, call: Call, result: Fields) -> Fields:
        return self._fitting.of_call(call, result)

    def sweep(self, now: float) -> None:
        self._held.sweep(now)
        self._runner.sweep(now)
        self._workers.sweep(now)

    def stop_scripts(self) -> None:
        self._runner.stop()

    async def close(self) -> None:
        await self._workers.close()


def _by_name(*tools: LocalTool) -> dict[str, LocalTool]:
    return {each.tool.name: each for each in tools}
