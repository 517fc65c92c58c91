"""The upstream that every gateway fronts. It runs on version 1 of the MCP SDK, in a peer's environment."""

import sys

import uvicorn
from mcp.server.fastmcp import FastMCP


async def echo(text: str) -> str:
    """Says it back."""
    return text


upstream = FastMCP("echo", json_response=True, log_level="CRITICAL")
upstream.add_tool(echo)
uvicorn.run(upstream.streamable_http_app(), port=int(sys.argv[-1]), log_level="error")
