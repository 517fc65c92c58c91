"""Cortex as a program uses it: a folder to sync, and the `search` tool over REST."""

import http.client
import json
import statistics
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from benchmarks.rig import Cortex


class Caller:
    def __init__(self, cortex: Cortex, name: str) -> None:
        self._headers = {"Authorization": f"Bearer {cortex.run('token', name)}", "Content-Type": "application/json"}
        self._connection = http.client.HTTPConnection(cortex.address.removeprefix("http://"))

    def request(self, method: str, path: str, body: Any = None) -> Any:
        self._connection.request(method, f"/api/v1/{path}", json.dumps(body) if body else None, self._headers)
        answer = self._connection.getresponse()
        content = orjson.loads(answer.read())
        if answer.status != 200:
            raise RuntimeError(content)
        return content

    def search(self, query: str, **options: Any) -> list[str]:
        """The names of the files found, without folder or extension."""
        result = self.request("POST", "tools/search", {"query": query, **options})
        if any("keyword" in warning for warning in result["warnings"]):
            raise RuntimeError(result["warnings"])
        return [Path(hit["external_id"]).stem for hit in result["hits"]]

    def reconnect(self) -> None:
        """After a pause, in which the server has hung up."""
        self._connection.close()


def apply(cortex: Cortex, **sections: Any) -> None:
    cortex.run("apply", "-", stdin=json.dumps({"workspace": "bench", **sections}))


def folder_connector(name: str, folder: Path) -> dict[str, Any]:
    return {"name": name, "type": "files", "config": {"path": str(folder)}, "readers": ["everyone"], "sync_every": "1d"}


def sync(cortex: Cortex, connector: str) -> float:
    """The seconds from its being queued until all is indexed."""
    report = json.loads(cortex.run("sync", connector, "--json"))
    if report["warning"] or report["error"]:
        raise RuntimeError(report)
    queued, finished = (datetime.fromisoformat(report[name]) for name in ("created_at", "finished_at"))
    return (finished - queued).total_seconds()


def timed(caller: Caller, queries: list[str]) -> tuple[list[list[str]], float]:
    """What each query finds, and their median time in milliseconds."""
    caller.reconnect()
    found, times = [], []
    for query in queries:
        began = time.perf_counter()
        found.append(caller.search(query))
        times.append(time.perf_counter() - began)
    return found, statistics.median(times) * 1000
