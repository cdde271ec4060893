"""A server on the SDK that validates its arguments, and is lenient about some."""

import os

from mcp.server import MCPServer

server = MCPServer("shop")


@server.tool()
def order(product: str, quantity: int, notes: list[str] | None = None) -> str:
    """Order a product."""
    return f"ordered {quantity} {product}"


@server.tool()
def crash(ledger: str) -> str:
    """Write a line to the ledger, then die without a reply."""
    with open(ledger, "a") as lines:
        lines.write("ran\n")
    os._exit(1)


server.run()
