"""FastMCP's proxy at its fastest, over one shared client. It has no authentication, policy or record."""

import sys

import fastmcp
import uvicorn
import uvloop
from fastmcp.server import create_proxy


async def serve(upstream: str, port: int) -> None:
    async with fastmcp.Client(upstream) as connected:
        proxy = create_proxy(connected).http_app(json_response=True)
        await uvicorn.Server(uvicorn.Config(proxy, port=port, log_level="error")).serve()


uvloop.run(serve(sys.argv[1], int(sys.argv[-1])))
