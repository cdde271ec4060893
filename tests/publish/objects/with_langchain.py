from langchain_core.tools import BaseTool, Tool, ToolException, tool


@tool(parse_docstring=True)
def multiply(a: int, b: int = 2) -> int:
    """Multiply two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a * b


@tool
async def draw() -> list:
    """Draw a picture."""
    return [{"type": "text", "text": "here"}, {"type": "image", "base64": "AAAA", "mime_type": "image/png"}]


class Lookup(BaseTool):
    name: str = "lookup"
    description: str = "Look an order up."
    handle_tool_error: bool = True

    def _run(self, order: str) -> dict:
        if order != "7":
            raise ToolException("no such order")
        return {"state": "sent"}


tools = [multiply, draw, Lookup, Tool(name="shout", description="Shout.", func=lambda text: text.upper())]
