"""Asks Cortex, at two sizes, and Neo4j the same questions in turn."""

import random
import statistics
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import cycle, islice
from typing import Any, NamedTuple

from apps.graph import vocabulary
from benchmarks.graph import peer
from benchmarks.graph.peer import Peer
from benchmarks.graph.seeding import SHARES
from benchmarks.rig import Cortex, Rig, say
from benchmarks.search import client

READERS = {"wide": list(range(len(SHARES) - 1)), "narrow": [0]}
"""The sets of readers that each is in."""
STARTS = ["hub", "ordinary"]
HUBS = 60
KEPT_OPEN_SECONDS = 3
MOST_FACTS = 100
# Only the budget of facts can be reached, so one LIMIT says the same in Cypher.
BUDGETS = {"max_relationships": MOST_FACTS, "max_nodes": 2 * MOST_FACTS, "max_sources": 10 * MOST_FACTS}

_KNOWN = """
    SELECT subject FROM graph_assertion JOIN sources_source source ON source.id = source_id
    WHERE predicate = 'name' AND split_part(external_id, '/', 1)::int = ANY(%s)
    GROUP BY subject ORDER BY count(*) DESC, subject
"""


class Question(NamedTuple):
    tool: str
    reader: str
    start: int
    end: int


class Instance:
    def __init__(self, rig: Rig, assertions: int) -> None:
        self.cortex: Cortex = rig.cortex(f"cortex-{assertions}")
        (folder := rig.folder / f"empty-{assertions}").mkdir()
        ruled = {"connector": "files", "inherits_readers": False}
        client.apply(
            self.cortex,
            groups=[f"set-{one}" for one in range(len(SHARES))],
            users=[{"name": name, "groups": [f"set-{one}" for one in sets]} for name, sets in READERS.items()],
            connectors=[client.folder_connector("files", folder)],
            source_rules=[
                {"name": f"set-{one}", "pattern": f"{one}/**", "readers": [f"group:set-{one}"], **ruled}
                for one in range(len(SHARES))
            ],
        )
        client.sync(self.cortex, "files")  # so that none is due while the benchmark runs
        say(f"Storing {assertions:,} assertions ...")
        self.cortex.python("-m", "benchmarks.graph.seeding", str(assertions))
        with self.cortex.database() as database:
            database.execute("VACUUM ANALYZE")
            if (stored := database.execute("SELECT count(*) FROM graph_assertion").fetchone()) != (assertions,):
                raise RuntimeError(f"{stored} assertions were stored, not {assertions}.")
            self._known = {name: [row[0] for row in database.execute(_KNOWN, [sets])] for name, sets in READERS.items()}
        self._callers = {name: client.Caller(self.cortex, name) for name in READERS}
        self._asked_at: dict[client.Caller, float] = {}

    def questions(self, tool: str, reader: str, starts: str, *, are_timed: bool) -> Iterator[Question]:
        """The warm-up has entities of its own, so that no side has been asked a timed question before."""
        known = self._known[reader]
        hubs = min(HUBS, len(known) // 4)
        own_hubs, others = (
            (known[:hubs], known[2 * hubs :: 2]) if are_timed else (known[hubs:], known[2 * hubs + 1 :: 2])
        )
        dice = random.Random(f"{tool} {starts}")  # noqa: S311 - it only picks entities
        for hub in cycle(own_hubs[:hubs]):
            start, end = dice.sample(others, 2)
            yield Question(tool, reader, hub if starts == "hub" else start, end)

    def ask(self, question: Question) -> tuple[dict[str, Any], float]:
        """The answer, and its milliseconds."""
        start, end = vocabulary.id_of(question.start), vocabulary.id_of(question.end)
        asked = {"entity_id": start, "depth": 2} if question.tool == "neighbors" else {"from_id": start, "to_id": end}
        caller, began = self._callers[question.reader], time.perf_counter()
        if began - self._asked_at.get(caller, 0) > KEPT_OPEN_SECONDS:
            caller.reconnect()
        self._asked_at[caller] = began
        answer = caller.request("POST", f"tools/graph_{question.tool}", asked | BUDGETS)
        return answer, (time.perf_counter() - began) * 1000


class Race:
    def __init__(self, small: Instance, large: Instance, neo4j: Peer) -> None:
        self.small, self.large, self.neo4j = small, large, neo4j

    def warm_up(self, tool: str, seconds: float) -> None:
        """Neo4j's compiler needs the time. Each Cortex gets a fifth of it."""
        sides = [(self.small, self.small.ask, 0.2), (self.large, self.large.ask, 0.2), (self.large, self._ask_neo4j, 1)]
        for instance, ask, share in sides:
            deadline, questions = time.monotonic() + seconds * share, self._mixed(instance, tool)
            while time.monotonic() < deadline:
                ask(next(questions))

    def run(self, tool: str, reader: str, starts: str, count: int) -> dict[str, float]:
        ours, theirs, at_small = [], [], []
        questions = [instance.questions(tool, reader, starts, are_timed=True) for instance in (self.small, self.large)]
        for smaller, question in islice(zip(*questions, strict=True), count):
            at_small.append(self.small.ask(smaller))
            ours.append(self.large.ask(question))
            theirs.append(self._ask_neo4j(question))
            for part, expected in theirs[-1][0].items():
                if (found := ours[-1][0][part]) != expected:
                    raise RuntimeError(f"The {part} differ for {question}:\n{found!s:.2000}\n{expected!s:.2000}")
        small_ms, cortex_ms, neo4j_ms = (statistics.median(ms for _, ms in side) for side in (at_small, ours, theirs))
        return {
            "small_facts": statistics.median(len(answer["facts"]) for answer, _ in at_small),
            "facts": statistics.median(len(answer["facts"]) for answer, _ in ours),
            "small_ms": round(small_ms, 1),
            "cortex_ms": round(cortex_ms, 1),
            "neo4j_ms": round(neo4j_ms, 1),
            "vs_neo4j": round(neo4j_ms / cortex_ms, 2),
            "slowdown": round(cortex_ms / small_ms, 2),
        }

    def _mixed(self, instance: Instance, tool: str) -> Iterator[Question]:
        kinds = [instance.questions(tool, reader, starts, are_timed=False) for reader in READERS for starts in STARTS]
        return map(next, cycle(kinds))

    def _ask_neo4j(self, question: Question) -> tuple[dict[str, Any], float]:
        audiences = READERS[question.reader]
        parameters = {"start": question.start, "end": question.end, "audiences": audiences, "most": MOST_FACTS}
        shared = {"day": datetime.now(UTC).toordinal(), "site": self.large.cortex.address}
        statement = peer.NEIGHBORS if question.tool == "neighbors" else peer.paths(audiences)
        return self.neo4j.ask(statement, parameters | shared)
