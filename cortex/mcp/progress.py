"""Passes an upstream's progress on to the caller, as an event stream that ends with the answer."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from apps.adapters.mcp.messages import progress_listener
from apps.core import jsontext

MOST_WAITING = 100
"""Past this, the caller is not keeping up, and reports are dropped."""
HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]


class ProgressStream:
    def __init__(self, send: Any) -> None:
        self._send = send
        self.has_begun = False

    async def follow(self, work: Coroutine[Any, Any, dict[str, Any]], token: Any) -> dict[str, Any]:
        reports: asyncio.Queue[dict[str, float] | None] = asyncio.Queue()

        def listen(figures: dict[str, float]) -> None:
            if reports.qsize() < MOST_WAITING:
                reports.put_nowait(figures)

        unset = progress_listener.set(listen)
        working = asyncio.create_task(work)
        progress_listener.reset(unset)
        working.add_done_callback(lambda _: reports.put_nowait(None))
        while figures := await reports.get():
            params = {"progressToken": token, **figures}
            await self._emit({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}, is_last=False)
        return await working

    async def end(self, answer: Any) -> None:
        await self._emit(answer, is_last=True)

    async def _emit(self, message: Any, is_last: bool) -> None:
        if not self.has_begun:
            self.has_begun = True
            await self._send({"type": "http.response.start", "status": 200, "headers": HEADERS})
        event = f"event: message\ndata: {jsontext.dumps(message)}\n\n".encode()
        await self._send({"type": "http.response.body", "body": event, "more_body": not is_last})
