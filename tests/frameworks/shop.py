"""A server on the SDK that validates its arguments, and is lenient about some."""

from mcp.server import MCPServer

server = MCPServer("shop")


@server.tool()
def order(product: str, quantity: int, notes: list[str] | None = None) -> str:
    """Order a product."""
    return f"ordered {quantity} {product}"


server.run()
