"""Other MCP hosts: their config files, how their servers become ours, and how they are pointed at the gateway."""
