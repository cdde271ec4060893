"""Take MCP tools from an mcpgw daemon."""
