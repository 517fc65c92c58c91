"""Cortex and its peers, each as something that turns queries into SQL and says how long each took."""

import json
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from apps.metrics.planning import Caller, Query, Validator, plan
from apps.metrics.semantic import SemanticModel, prepare
from benchmarks.rig import Rig, python_with

PROGRAMS = Path(__file__).with_name("programs")
METRICFLOW = ("metricflow==0.214.0", "pyyaml")
SIDEMANTIC = ("sidemantic==0.13.0", "sqlglot[c]")

Json = dict[str, Any]
Compiler = Callable[[list[Json]], list[Json]]


def cortex(model: SemanticModel, types: Mapping[str, Mapping[str, str]]) -> Compiler:
    """From the arguments of `metric_query` to a validated plan."""
    prepared, caller = prepare(model, "duckdb", types), Caller()
    catalog = {("main", table): list(columns) for table, columns in types.items()}
    approved = Validator(prepared, "duckdb", catalog, default_schema="main")

    def answer(query: Json) -> Json:
        started = time.perf_counter()
        planned = plan(prepared, Query.model_validate(query), caller, "duckdb")
        approved.check(planned)
        return {"seconds": time.perf_counter() - started, "sql": planned.sql, "parameters": planned.parameters}

    return lambda queries: [answer(query) for query in queries]


def metricflow(rig: Rig, project: Path) -> Compiler:
    return _peer(rig, python_with(*METRICFLOW), "metricflow_peer.py", str(project))


def sidemantic(rig: Rig, engine: str) -> Compiler:
    return _peer(rig, python_with(*SIDEMANTIC), "sidemantic_peer.py", engine)


def _peer(rig: Rig, python: str, program: str, argument: str) -> Compiler:
    command = [python, str(PROGRAMS / program), argument]
    process = rig.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))

    def ask(queries: list[Json]) -> list[Json]:
        assert process.stdin
        assert process.stdout
        print(json.dumps(queries), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return ask
