"""Runs of trivial steps on Cortex, started over REST as a program would."""

import asyncio
import json
import time
from typing import Any

import aiohttp
import uvloop

from benchmarks.rig import Cortex

CONNECTIONS = 16
POLL_SECONDS = 0.01
INPUTS = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
UNFINISHED = "SELECT EXISTS (SELECT FROM workflows_run WHERE due_at < now() + interval '1 hour')"


class Client:
    def __init__(self, cortex: Cortex, steps: int) -> None:
        self._cortex, self._steps = cortex, steps
        values = ["{{ inputs.number }}", *(f"{{{{ steps.add{place}.value }}}}" for place in range(steps))]
        adding = [
            {"id": f"add{place}", "tool": "calculate", "args": {"operation": "add", "values": [values[place], 1]}}
            for place in range(steps)
        ]
        waits = [{"type": "wait", "for": "30d"}], [{"type": "approval", "message": "Go on?"}]
        workflows = [
            {
                "name": "count",
                "input_schema": INPUTS,
                "steps": [*adding, {"type": "output", "values": {"number": values[-1]}}],
            },
            *({"name": f"idle{place}", "steps": idle} for place, idle in enumerate(waits)),
        ]
        users = [{"name": "lead", "roles": ["approver"]}]
        configuration = {"workspace": "bench", "users": users, "service_accounts": ["caller"], "workflows": workflows}
        cortex.run("apply", "-", stdin=json.dumps(configuration))
        self._headers = {"Authorization": f"Bearer {cortex.run('token', 'caller')}"}

    def round(self, runs: int, singles: int) -> dict[str, Any]:
        self.burst(50)
        return {"singles": uvloop.run(self._singles(singles)), "seconds": self.burst(runs)}

    def burst(self, runs: int) -> float:
        """Seconds from the first request until the last run has ended."""
        with self._cortex.database() as link:
            began = time.perf_counter()
            run_ids = uvloop.run(self._start_all(["count"] * runs))
            self._until_false(link, UNFINISHED)
            seconds = time.perf_counter() - began
            ended = link.execute("SELECT id::text, outputs FROM workflows_run WHERE id = ANY(%s)", [run_ids])
            outputs: dict[str, str] = dict(ended.fetchall())
            assert [json.loads(outputs[run_id])["number"] - self._steps for run_id in run_ids] == list(range(runs))
            self._until_false(link, "SELECT EXISTS (SELECT FROM ledger_unsealed)")
        return seconds

    def leave_waiting(self, runs: int) -> None:
        """Half of them for a timer, and half for a person."""
        uvloop.run(self._start_all([f"idle{number % 2}" for number in range(runs)]))
        with self._cortex.database() as link:
            self._until_false(link, UNFINISHED)
            self._until_false(link, "SELECT EXISTS (SELECT FROM ledger_unsealed)")
            waiting = link.execute("SELECT count(*) FROM workflows_run WHERE waiting_for <> '' AND NOT is_leased")
            assert waiting.fetchall() == [(runs,)]

    async def _singles(self, count: int) -> list[float]:
        """Seconds from the request until the result is in hand."""
        taken = []
        async with self._session() as http:
            for _ in range(count):
                began = time.perf_counter()
                started = await _call(http, "workflow_start", workflow="count", inputs={"number": 0})
                ended = await _call(http, "run_get", wait_seconds=30, **started)
                taken.append(time.perf_counter() - began)
                assert ended["outputs"] == {"number": self._steps}
        return taken

    async def _start_all(self, workflows: list[str]) -> list[str]:
        async with self._session() as http:
            starts = [
                _call(http, "workflow_start", workflow=name, inputs={"number": number})
                for number, name in enumerate(workflows)
            ]
            return [started["run_id"] for started in await asyncio.gather(*starts)]

    def _session(self) -> aiohttp.ClientSession:
        pool = aiohttp.TCPConnector(limit=CONNECTIONS)
        return aiohttp.ClientSession(self._cortex.address, connector=pool, headers=self._headers, raise_for_status=True)

    @staticmethod
    def _until_false(link: Any, question: str) -> None:
        while link.execute(question).fetchone()[0]:
            time.sleep(POLL_SECONDS)


async def _call(http: aiohttp.ClientSession, tool: str, **arguments: Any) -> dict[str, Any]:
    async with http.post(f"/api/v1/tools/{tool}", json=arguments) as response:
        return await response.json()
