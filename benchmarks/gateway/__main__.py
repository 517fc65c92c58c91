"""What Cortex adds to an MCP call, beside ContextForge and an ungoverned proxy. See docs/benchmarks.md."""

import argparse
import json
import statistics
from collections.abc import Callable

import uvloop

from benchmarks.gateway import peers
from benchmarks.gateway.load import Sample, Target, measure
from benchmarks.rig import Cortex, Rig, say

CLIENTS = 16
CONFIGURATION = """
workspace: bench
groups: [callers]
service_accounts: [{name: caller, groups: [callers]}]
connectors: [{name: up, type: mcp, config: {url: "URL"}, readers: ["group:callers"], tools: {echo: {capability: read}}}]
grants: [{name: echo, to: "group:callers", connector: up, allow: [echo]}]
"""

Round = dict[str, Sample]


def govern(cortex: Cortex, echo: Target) -> Target:
    cortex.run("apply", "-", stdin=CONFIGURATION.replace("URL", echo.url))
    return Target(f"{cortex.address}/mcp", "up_echo", cortex.run("token", "caller"))


def set_up(rig: Rig, with_crowd: bool) -> tuple[Cortex, dict[str, Target]]:
    echo, cortex = peers.upstream(rig), rig.cortex("cortex")
    governed = govern(cortex, echo)
    targets = {
        "direct": echo,
        "cortex": governed,
        "cortex_rest": Target(f"{cortex.address}/api/v1/tools/up_echo", token=governed.token, speaks_mcp=False),
        "contextforge": peers.contextforge(rig, echo, beside=cortex),
        "fastmcp": peers.fastmcp(rig, echo),
    }
    if with_crowd:
        crowded = rig.cortex("crowded")
        targets["cortex_crowded"] = govern(crowded, echo)
        uvloop.run(measure(targets["cortex_crowded"], 1, 0.1))
        say("Filling it with grants, tools and events ...")
        crowded.python("-m", "benchmarks.gateway.crowd")
    return cortex, targets


def run_round(targets: dict[str, Target], seconds: float, backwards: bool) -> Round:
    """The median of one client, and the rate of sixteen."""
    names = list(reversed(targets) if backwards else targets)
    alone = {name: uvloop.run(measure(targets[name], 1, seconds)) for name in names}
    together = {name: uvloop.run(measure(targets[name], CLIENTS, seconds)) for name in names}
    return {name: Sample(alone[name].median_ms, together[name].calls_per_second) for name in targets}


def added_ms(taken: Round, name: str) -> float:
    return taken[name].median_ms - taken["direct"].median_ms


def summarise(rounds: list[Round]) -> dict[str, object]:
    """A ratio is taken within each round, since the machine's speed drifts between them."""

    def median(figure: Callable[[Round], float]) -> float:
        return round(statistics.median(map(figure, rounds)), 2)

    def path(name: str) -> dict[str, float]:
        return {
            "median_ms": median(lambda taken: taken[name].median_ms),
            "added_ms": median(lambda taken: added_ms(taken, name)),
            "calls_per_second": median(lambda taken: taken[name].calls_per_second),
        }

    def against(peer: str, ours: str = "cortex", prefix: str = "") -> dict[str, float]:
        return {
            f"{prefix}latency_vs_{peer}": median(lambda taken: added_ms(taken, peer) / added_ms(taken, ours)),
            f"{prefix}throughput_vs_{peer}": median(lambda t: t[ours].calls_per_second / t[peer].calls_per_second),
        }

    ratios = against("contextforge") | against("fastmcp") | against("contextforge", "cortex_rest", "rest_")
    summary: dict[str, object] = {"paths": {name: path(name) for name in rounds[0]}, "ratios": ratios}
    if "cortex_crowded" in rounds[0]:
        summary["slowdown_when_crowded"] = median(lambda t: t["cortex_crowded"].median_ms / t["cortex"].median_ms)
    return summary


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench gateway", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="for each path, in each round")
    parser.add_argument("--skip-crowded", action="store_true", help="saves the minutes that a million events take")
    options = parser.parse_args()
    with Rig() as rig:
        cortex, targets = set_up(rig, with_crowd=not options.skip_crowded)
        rounds = []
        for number in range(options.rounds):
            rounds.append(run_round(targets, options.seconds, backwards=bool(number % 2)))
            figures = (f"{name} {s.median_ms:.2f} ms, {s.calls_per_second:.0f}/s" for name, s in rounds[-1].items())
            say(f"Round {number + 1}: {'; '.join(figures)}")
        say(cortex.run("ledger", "verify"))
    print(json.dumps(summarise(rounds)))


main()
