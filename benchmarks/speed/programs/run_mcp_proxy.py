"""mcp-proxy's own command, on uvloop."""

import asyncio

import uvloop
from mcp_proxy.__main__ import main

asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
main()
