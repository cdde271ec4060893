"""An MCP server that keeps notes in memory, so they last only as long as its process."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("notebook", log_level="ERROR")
notes: list[str] = []


@server.tool()
def add_note(text: str) -> str:
    """Write a note."""
    notes.append(text)
    return f"Saved as note {len(notes)}."


@server.tool()
def list_notes() -> list[str]:
    """Read every note."""
    return notes


@server.tool()
def delete_notes() -> str:
    """Throw every note away."""
    notes.clear()
    return "Deleted."


server.run()
