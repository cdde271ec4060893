"""A stdio server on the official SDK, with one tool."""

import sys

from mcp.server.fastmcp import FastMCP

name = sys.argv[1]
server = FastMCP(name, log_level="ERROR")


@server.tool(name=f"ask_{name}", description=f"Ask {name}.")
def ask(question: str) -> str:
    return f"{name} heard {question}"


server.run()
