"""An MCP server with a small stock of goods."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("store", log_level="ERROR")
stock = {"teapot": 1, "kettle": 4, "mug": 12}


@server.tool()
def count(item: str) -> int:
    """How many of an item are in stock."""
    return stock.get(item, 0)


@server.tool()
def reserve(item: str) -> str:
    """Set one aside."""
    if not stock.get(item):
        raise ValueError(f"no {item} is left")
    stock[item] -= 1
    return f"One {item} is reserved."


@server.tool()
def list_stock() -> list[str]:
    """The items that are in stock."""
    return [item for item, left in stock.items() if left]


server.run()
