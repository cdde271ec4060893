"""FastMCP's side of benchmarks/search.py, run in FastMCP's environment: a job on stdin, the results on stdout."""

import asyncio
import json
import logging
import sys
import time

from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools.base import Tool


async def main():
    logging.disable(logging.WARNING)  # one for each unusual tool name
    job = json.load(sys.stdin)
    # Named as FastMCP names the tools of a mounted server.
    refs = {f"{server}_{tool['name']}": f"{server}#{tool['name']}" for server, tool in job["tools"]}
    tools = [
        Tool(
            name=f"{server}_{tool['name']}", description=tool.get("description"), parameters=tool.get("inputSchema", {})
        )
        for server, tool in job["tools"]
    ]
    transform = BM25SearchTransform(max_results=job["limit"])
    started = time.perf_counter()
    await transform._search(tools, "first")
    report = {"build": time.perf_counter() - started, "found": [], "seconds": [], "scoring_seconds": []}
    for query in job["queries"]:
        started = time.perf_counter()
        found = await transform._search(tools, query)
        searched = time.perf_counter()
        transform._index.query(query, job["limit"])
        report["scoring_seconds"].append(time.perf_counter() - searched)
        report["seconds"].append(searched - started)
        report["found"].append([refs[tool.name] for tool in found])
    json.dump(report, sys.stdout)


asyncio.run(main())
