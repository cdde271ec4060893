"""Search over a client's view, for `mcpgw/search`, the search tools and the dashboard."""

import asyncio
import functools
import os
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from gateway import limits
from gateway.relay import resolver
from gateway.relay.methods import MAY_RESOLVE, Extension
from gateway.relay.request import Request
from gateway.servers.servers import Servers
from mcpgw.errors import RpcError
from registry.tools.listing import Tool
from transports.protocol.messages import Json
from transports.protocol.revisions import INVALID_PARAMS

if TYPE_CHECKING:
    from registry.search.index import Found, Index

_DEFAULT_LIMIT = 10


class Search:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        # Threads of its own: a search that waits for the embedding model must not hold up the loop's other work.
        self._threads = ThreadPoolExecutor(2, "search")
        self._importing = threading.Lock()

    def methods(self) -> dict[str, Extension]:
        return {"mcpgw/search": Extension(MAY_RESOLVE, self._answer)}

    async def find(self, by_server: Mapping[str, dict[str, Tool]], query: str, limit: int) -> "Found":
        model = self._servers.settings.embedding_model
        if model.startswith((".", "~")):
            model = str(self._servers.config.path.parent / os.path.expanduser(model))
        view = dict(by_server)

        def search() -> "Found":
            with self._importing:
                index, fusion = self._parts
                ranker = fusion(model, self._servers.location.folder)
            return index.search(view, query, limit, ranker)

        return await asyncio.get_running_loop().run_in_executor(self._threads, search)

    @functools.cached_property
    def _parts(self) -> "tuple[Index, Any]":
        """Imported on first use, so that an idle daemon stays small, and on a thread, so that no call waits for it."""
        from registry.search.extra import fusion
        from registry.search.index import Index

        return Index(), functools.lru_cache(maxsize=1)(fusion)

    async def _answer(self, request: Request) -> Json:
        params = request.params_as(Json)
        query = params.get("query")
        limit = params.get("limit", _DEFAULT_LIMIT)
        if not isinstance(query, str) or type(limit) is not int or limit < 1:
            raise RpcError(INVALID_PARAMS, "`query` must be text, and `limit` a whole number from 1.")
        selection = await resolver.resolve(request.session.scope, params.get("mcps"), with_stderr=False)
        found = await self.find(selection.by_server, query, min(limit, limits.SEARCH_RESULTS))
        request.session.scope.shown.add_each(found.tools)
        # It is about the gateway's own machine.
        notice = None if request.session.caller.is_remote else found.notice or self._missing_extra()
        return {"tools": [tool.entry() for tool in found.tools], "problems": selection.problems, "notice": notice}

    def _missing_extra(self) -> str | None:
        from registry.search.extra import missing_notice

        return missing_notice(self._servers.settings.embedding_model)
