"""Clients that call the echo tool in a closed loop, and check every answer."""

import asyncio
import itertools
import json
import statistics
import time
from dataclasses import dataclass
from typing import Any

import aiohttp

VERSION = "2025-06-18"
WARM_UP_CALLS = 48

_numbers = itertools.count()


@dataclass(frozen=True)
class Target:
    url: str
    tool: str = "echo"
    token: str = ""
    speaks_mcp: bool = True


@dataclass(frozen=True)
class Sample:
    median_ms: float
    calls_per_second: float


class Caller:
    def __init__(self, http: aiohttp.ClientSession, target: Target) -> None:
        self._http, self._target = http, target
        self._headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": VERSION}
        if target.token:
            self._headers["Authorization"] = f"Bearer {target.token}"

    async def open(self) -> None:
        if self._target.speaks_mcp:
            offer = {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": {"name": "load", "version": "0"}}
            await self._post({"jsonrpc": "2.0", "id": next(_numbers), "method": "initialize", "params": offer})
            await self._post({"jsonrpc": "2.0", "method": "notifications/initialized"})

    async def close(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            (await self._http.delete(self._target.url, headers=self._headers)).release()

    async def call(self) -> float:
        """How many seconds it took."""
        number = next(_numbers)
        body: dict[str, Any] = {"text": f"call {number}"}
        if self._target.speaks_mcp:
            params = {"name": self._target.tool, "arguments": body}
            body = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        began = time.perf_counter()
        text = await self._post(body)
        seconds = time.perf_counter() - began
        answer = json.loads(text)
        if answer.get("result", answer).get("content", [{}])[0].get("text") != f"call {number}":
            raise RuntimeError(f"{self._target.url} answered wrongly: {text[:500]}")
        return seconds

    async def _post(self, body: dict[str, Any]) -> str:
        async with self._http.post(self._target.url, json=body, headers=self._headers) as response:
            if session := response.headers.get("Mcp-Session-Id"):
                self._headers["Mcp-Session-Id"] = session
            text = await response.text()
            return text.rpartition("data:")[2] if response.content_type == "text/event-stream" else text


async def measure(target: Target, clients: int, seconds: float) -> Sample:
    times: list[float] = []

    async def warm_up(caller: Caller) -> None:
        await caller.open()
        for _ in range(WARM_UP_CALLS // clients):
            await caller.call()

    async def keep_calling(caller: Caller, until: float) -> None:
        while time.perf_counter() < until:
            times.append(await caller.call())

    async with aiohttp.ClientSession() as http:
        callers = [Caller(http, target) for _ in range(clients)]
        for caller in callers:
            await warm_up(caller)
        began = time.perf_counter()
        await asyncio.gather(*(keep_calling(caller, began + seconds) for caller in callers))
        elapsed = time.perf_counter() - began
        await asyncio.gather(*(caller.close() for caller in callers))
    return Sample(statistics.median(times) * 1000, len(times) / elapsed)
