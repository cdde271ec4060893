"""Serve Python objects as a stdio MCP server: `python -m mcpgw.publish module:object`."""

from mcpgw.publish.published import report

__all__ = ["report"]
