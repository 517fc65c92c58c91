"""Two-hop neighbours and shortest paths under permissions, beside Neo4j. See docs/benchmarks.md."""

import argparse
import json
from statistics import geometric_mean
from typing import Any

from benchmarks.graph.peer import Peer
from benchmarks.graph.race import READERS, STARTS, Instance, Race
from benchmarks.rig import Rig, say


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench graph", description=__doc__)
    parser.add_argument("--small", type=int, default=100_000, help="assertions, in fifties")
    parser.add_argument("--large", type=int, default=1_000_000, help="assertions, in fifties")
    parser.add_argument("--questions", type=int, default=60, help="of each kind")
    parser.add_argument("--warm-up", type=float, default=30, help="seconds that Neo4j gets, for each tool")
    options = parser.parse_args()
    results: dict[str, Any] = {}
    ratios = {}
    with Rig() as rig:
        small, large = Instance(rig, options.small), Instance(rig, options.large)
        say("Loading Neo4j ...")
        race = Race(small, large, Peer(rig, large.cortex))
        for tool in ("neighbors", "paths"):
            race.warm_up(tool, options.warm_up)
            kinds = {}
            for reader, starts in ((reader, starts) for reader in READERS for starts in STARTS):
                kinds[f"{reader}_{starts}"] = found = race.run(tool, reader, starts, options.questions)
                say(f"{tool}, {reader} reader, {starts} start: {json.dumps(found)}")
            ratios[f"{tool}_vs_neo4j"] = round(geometric_mean(kind["vs_neo4j"] for kind in kinds.values()), 2)
            results[f"{tool}_slowdown"] = round(geometric_mean(kind["slowdown"] for kind in kinds.values()), 2)
            results[tool] = kinds
    print(json.dumps({**results, "ratios": ratios}))


main()
