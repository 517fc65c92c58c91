"""Checks Cortex's rows against MetricFlow's, then times how long each takes to write SQL. See docs/benchmarks.md."""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from apps.metrics import importing
from benchmarks.metrics import agreement, compilers, workloads
from benchmarks.metrics.compilers import Compiler, Json
from benchmarks.rig import Rig, say

PROJECTS = ["jaffle-sl-template", "jaffle-shop"]
BATCH = 25


def median_ms(entrants: Mapping[str, tuple[Compiler, Iterator[Json]]], queries: int) -> dict[str, float]:
    """They take turns in small batches, since the machine's speed drifts. The first batch only warms them up."""
    seconds: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(queries // BATCH + 1):
        for name, (compiler, workload) in entrants.items():
            for answer in compiler(list(islice(workload, BATCH))):
                if "refused" in answer:
                    sys.exit(f"{name} refused a query: {answer['refused']}")
                seconds[name].append(answer["seconds"])
    return {name: round(statistics.median(taken[BATCH:]) * 1e3, 3) for name, taken in seconds.items()}


def by_size(queries: int) -> dict[str, float]:
    entrants = {}
    for size in (20, 500):
        model, types, pick = workloads.synthetic(size)
        entrants[f"{size}_metrics"] = compilers.cortex(model, types), workloads.unseen(pick, seed=size)
    return median_ms(entrants, queries)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench metrics", description=__doc__)
    parser.add_argument("--queries", type=int, default=300, help="for each compiler and workload, up to 2000")
    parser.add_argument("--skip-rows", action="store_true", help="only take the times")
    options = parser.parse_args()
    queries = max(BATCH, min(options.queries, 2_000))
    data = Path(os.environ.get("CORTEX_TEST_DATA", "../shared/data"), "semantic/dbt").resolve()
    if not data.is_dir():
        sys.exit("Set CORTEX_TEST_DATA to a folder that has semantic/dbt, with dbt Labs' jaffle shop and its tables.")
    database, types = agreement.load(data / "jaffle-data/tables")
    models = {name: importing.read("dbt", data / name).model for name in PROJECTS}
    agreed = {}
    for name in [] if options.skip_rows else PROJECTS:
        with Rig() as rig:
            ours, theirs = compilers.cortex(models[name], types), compilers.metricflow(rig, data / name)
            agreed[name] = agreement.compare(database, models[name], ours, theirs)
        say(f"{name}: {len(models[name].metrics)} metrics give MetricFlow's rows in {agreed[name]} queries.")
    with Rig() as rig:
        timed = {
            "cortex": compilers.cortex(models["jaffle-shop"], types),
            "metricflow": compilers.metricflow(rig, data / "jaffle-shop"),
            "sidemantic_python": compilers.sidemantic(rig, "python"),
            "sidemantic_rust": compilers.sidemantic(rig, "rust"),
        }
        say("Timing ...")
        unseen = median_ms(
            {
                name: (one, workloads.unseen(lambda chance: chance.choice(workloads.JAFFLE), 1))
                for name, one in timed.items()
            },
            queries,
        )
        familiar = median_ms({name: (one, workloads.familiar()) for name, one in timed.items()}, queries)
    sizes = by_size(queries)
    sizes["slowdown"] = round(sizes["500_metrics"] / sizes["20_metrics"], 2)
    ratios = {}
    for prefix, taken in [("compile", unseen), ("compile_familiar", familiar)]:
        ratios[f"{prefix}_vs_metricflow"] = taken["metricflow"] / taken["cortex"]
        ratios[f"{prefix}_vs_sidemantic"] = min(taken["sidemantic_python"], taken["sidemantic_rust"]) / taken["cortex"]
    figures = {"same_rows": agreed, "unseen_ms": unseen, "familiar_ms": familiar, "by_size_ms": sizes}
    print(json.dumps({"ratios": {name: round(ratio, 2) for name, ratio in sorted(ratios.items())}, **figures}))


main()
