"""Durable steps a second, beside DBOS and LangGraph on the same PostgreSQL server. See docs/benchmarks.md."""

import argparse
import json
import os
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.rig import Cortex, Rig, python_with, say
from benchmarks.workflows.client import Client
from cortex.local.postgres import Postgres

STEPS, SINGLES, WAITING = 10, 20, 10_000
PEERS = {
    "dbos": ("dbos==3.9.*", "psycopg[binary]"),
    "langgraph": ("langgraph==1.3.*", "langgraph-checkpoint-postgres", "psycopg[binary,pool]"),
}


class Sample(NamedTuple):
    steps_per_second: float
    single_ms: float

    @classmethod
    def of(cls, measured: dict[str, Any], runs: int) -> "Sample":
        return cls(runs * STEPS / measured["seconds"], statistics.median(measured["singles"]) * 1000)


Side = Callable[[int], Sample]


def ours(client: Client) -> Side:
    return lambda runs: Sample.of(client.round(runs, SINGLES), runs)


def peer(name: str, beside: Cortex) -> Side:
    """A new process for each round, so that its polling does not slow the other sides."""
    with beside.database() as link:
        link.execute(f"CREATE DATABASE {name}".encode())
    program = Path(__file__).with_name("programs") / f"{name}_peer.py"
    command = [python_with(*PEERS[name]), str(program), Postgres(beside.home).url.removesuffix("cortex") + name]

    def run(runs: int) -> Sample:
        sizes, quiet = map(str, (runs, STEPS, SINGLES)), os.environ | {"LANGSMITH_TRACING": "false"}
        return Sample.of(json.loads(subprocess.check_output([*command, *sizes], env=quiet).splitlines()[-1]), runs)

    return run


def alternate(sides: dict[str, Side], runs: int, rounds: int) -> list[dict[str, Sample]]:
    taken = []
    for number in range(rounds):
        taken.append({name: sides[name](runs) for name in (reversed(sides) if number % 2 else sides)})
        told = (f"{name} {s.steps_per_second:.0f} steps/s, {s.single_ms:.1f} ms" for name, s in taken[-1].items())
        say(f"{runs} runs: {'; '.join(told)}")
    return taken


def ratio(taken: list[dict[str, Sample]], figure: str, above: str, below: str) -> float:
    """Within each round, since the machine's speed drifts between them."""
    return round(statistics.median(getattr(one[above], figure) / getattr(one[below], figure) for one in taken), 2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench workflows", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--skip-scale", action="store_true", help="leaves out the larger burst and the waiting runs")
    options = parser.parse_args()
    with Rig() as rig:
        cortex = rig.cortex("cortex")
        sides = {"cortex": ours(Client(cortex, STEPS))} | {name: peer(name, cortex) for name in PEERS}
        taken = alternate(sides, options.runs, options.rounds)
        medians = {
            name: {
                field: round(statistics.median(getattr(one[name], field) for one in taken)) for field in Sample._fields
            }
            for name in sides
        }
        ratios = {f"steps_vs_{name}": ratio(taken, "steps_per_second", "cortex", name) for name in PEERS}
        ratios |= {f"single_vs_{name}": ratio(taken, "single_ms", name, "cortex") for name in PEERS}
        summary: dict[str, Any] = {"sides": medians, "ratios": ratios}
        if not options.skip_scale:
            large = alternate(sides, options.runs * 10, 1)
            ratios |= {f"tenfold_steps_vs_{name}": ratio(large, "steps_per_second", "cortex", name) for name in PEERS}
            crowded = Client(rig.cortex("crowded"), STEPS)
            say(f"Leaving {WAITING:,} runs waiting ...")
            crowded.leave_waiting(WAITING)
            both = alternate({"cortex": sides["cortex"], "crowded": ours(crowded)}, options.runs, options.rounds)
            summary["slowdown_beside_waiting_runs"] = ratio(both, "steps_per_second", "cortex", "crowded")
        say(cortex.run("ledger", "verify"))
    print(json.dumps(summary))


main()
