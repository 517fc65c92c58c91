"""The same graph in Neo4j, laid out for these two questions alone, and the Cypher that answers them."""

import csv
import json
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import Any

from apps.graph import vocabulary
from benchmarks.graph import server
from benchmarks.rig import Cortex, Rig, python_with

JAVA = ["-Xms3g", "-Xmx3g", "-XX:+UseParallelGC"]
SETTINGS = {"server.memory.pagecache.size": "3g", "db.memory.transaction.total.max": "0"}
DRIVER = "neo4j-rust-ext~=6.0"
PROGRAM = Path(__file__).parent / "programs/cypher.py"

_SAID = """
    CREATE TEMPORARY TABLE said AS
    SELECT said.*, external_id, split_part(external_id, '/', 1)::int AS audience,
        coalesce(valid_until, '9999-01-01') - date '0001-01-01' + 1 AS until,
        dense_rank() OVER (ORDER BY subject, fact, object) AS key
    FROM graph_assertion said JOIN sources_source source ON source.id = source_id WHERE object IS NOT NULL
"""
_ENTITIES = "SELECT DISTINCT subject, value FROM graph_assertion WHERE predicate = 'name'"
_FACTS = """
    SELECT key, subject, fact, object, predicate, until,
        string_agg(audience::text, ';' ORDER BY audience), string_agg(count::text, ';' ORDER BY audience)
    FROM (SELECT key, subject, fact, object, predicate, until, audience, count(*) FROM said
          GROUP BY 1, 2, 3, 4, 5, 6, 7) counted
    GROUP BY 1, 2, 3, 4, 5, 6
"""
_COPIED = {
    "assertions.csv": """
        SELECT key AS "key:long", row_number() OVER (ORDER BY key, confidence DESC, hashtext(external_id)) "place:long",
            audience AS "audience:int", id AS assertion_id, source_id, version_id, external_id, quote, method, status,
            confidence AS "confidence:double", valid_from, valid_until, run_id, start "start:int", "end" "end:int",
            replace(to_char(observed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.USZ'), '.000000', '') observed_at
        FROM said
    """,
    "joins.csv": """
        SELECT DISTINCT least(subject, object) AS ":START_ID", greatest(subject, object) AS ":END_ID",
            'SET_' || audience AS ":TYPE", until AS "until:int"
        FROM said
    """,
}
_INDEXES = [
    "CREATE CONSTRAINT FOR (n:Entity) REQUIRE n.number IS UNIQUE",
    "CREATE INDEX FOR ()-[r:FACT]-() ON (r.near, r.far, r.subject, r.digest)",
    "CREATE INDEX FOR (n:Assertion) ON (n.key, n.place, n.audience)",
    "CALL db.awaitIndexes(600)",
]

_HOLDS = "fact.until > $day AND any(audience IN fact.audiences WHERE audience IN $audiences)"
_KEYED = "fact.subject IS NOT NULL AND fact.digest IS NOT NULL"
# The index gives an entity's facts in Cortex's order, so that no more of a hub is read than the budget needs.
_FACTS_OF_NEAR = f"""COLLECT {{
    MATCH ()-[fact:FACT]->() USING INDEX fact:FACT(near, far, subject, digest)
    WHERE fact.near = near AND fact.far IS NOT NULL AND {_KEYED} AND {_HOLDS}
    RETURN fact ORDER BY fact.near, fact.far, fact.subject, fact.digest LIMIT $most + 1
}}"""
_DESCRIBED = """
    COLLECT {
        UNWIND starts + [fact IN facts | endNode(fact)] AS entity
        WITH DISTINCT entity RETURN entity {.id, .type, .name}
    } AS entities,
    COLLECT {
        UNWIND facts AS fact
        WITH fact, fact.key AS key, CASE fact.near WHEN fact.subject THEN [startNode(fact), endNode(fact)]
            ELSE [endNode(fact), startNode(fact)] END AS ends
        WITH fact, ends[0] AS subject, ends[1] AS object, COLLECT {
            MATCH (said:Assertion) WHERE said.key = key AND said.place IS NOT NULL AND said.audience IN $audiences
            WITH said ORDER BY said.key, said.place LIMIT 10
            RETURN said {
                .assertion_id, .source_id, .version_id, .external_id, .quote, .method, .status, .confidence,
                .observed_at, .valid_from, .valid_until, .run_id, staleness: 'fresh', limitations: '', warnings: [],
                citation: said {
                    .observed_at, .start, .end, policy: 'link', version: 1, place: null, uri: null, call_id: null,
                    label: 'files: ' + said.external_id + ', version 1',
                    url: $site + '/sources/versions/' + said.version_id + '/?start=' + said.start + '&end=' + said.end
                        + '#passage'
                }
            }
        } AS evidence
        RETURN fact {
            .id, .predicate, subject: subject {.id, .type, .name}, object: object {.id, .type, .name}, value: null,
            confidence: evidence[0].confidence, evidence: evidence, disputed: false, warnings: [],
            observed_at: reduce(last = '', one IN evidence |
                CASE WHEN one.observed_at > last THEN one.observed_at ELSE last END),
            evidence_count: reduce(sum = 0, at IN range(0, size(fact.audiences) - 1) |
                sum + CASE WHEN fact.audiences[at] IN $audiences THEN fact.counts[at] ELSE 0 END)
        }
    } AS facts
"""
_ONCE_EACH = "WITH fact.key AS key, collect(fact)[0] AS fact RETURN fact"
NEIGHBORS = f"""
    MATCH (start:Entity {{number: $start}})
    WITH start, $start AS near
    WITH start, {_FACTS_OF_NEAR} AS first
    WITH start, first, COLLECT {{
        UNWIND CASE WHEN size(first) > $most THEN [] ELSE first END AS fact RETURN DISTINCT fact.far
    }} AS frontier
    WITH start, first + COLLECT {{
        UNWIND range(0, size(frontier) - 1) AS place
        WITH place, frontier[place] AS near
        WITH place, {_FACTS_OF_NEAR} AS its
        UNWIND range(0, size(its) - 1) AS at
        WITH its[at] AS next, place, at ORDER BY at / 10, place, at LIMIT 2 * $most + 2 RETURN next
    }} AS found
    WITH [start] AS starts, COLLECT {{ UNWIND found AS fact {_ONCE_EACH} }} AS found
    WITH starts, found[..$most] AS facts, size(found) > $most AS truncated
    RETURN truncated, {_DESCRIBED}
"""


def paths(audiences: Collection[int]) -> str:
    """Each set of readers has a type of relationship, so that the search never touches what is forbidden."""
    return f"""
        MATCH (start:Entity {{number: $start}}), (end:Entity {{number: $end}})
        WITH start, end, COLLECT {{
            MATCH path = allShortestPaths((start)-[:{"|".join(f"SET_{one}" for one in audiences)}*..6]-(end))
            WHERE all(step IN relationships(path) WHERE step.until > $day)
            RETURN DISTINCT [entity IN nodes(path) | entity.number] AS route ORDER BY route LIMIT 4
        }} AS routes
        WITH [start, end] AS starts, size(routes) > 3 AS truncated, [route IN routes[..3] | COLLECT {{
            UNWIND range(1, size(route) - 1) AS at
            MATCH ()-[fact:FACT]->() WHERE fact.near = route[at - 1] AND fact.far = route[at] AND {_KEYED} AND {_HOLDS}
            RETURN fact ORDER BY at, fact.digest, fact.subject
        }}] AS routes
        WITH starts, truncated, COLLECT {{ UNWIND routes AS route UNWIND route AS fact {_ONCE_EACH} }} AS facts,
            [route IN routes | {{
                entities: [starts[0].id] + COLLECT {{ UNWIND route AS fact RETURN DISTINCT endNode(fact).id }},
                facts: [fact IN route | fact.id]
            }}] AS paths
        RETURN truncated, paths, {_DESCRIBED}
    """


class Peer:
    """Its client is a process of its own, which has the driver's compiled extension."""

    def __init__(self, rig: Rig, cortex: Cortex) -> None:
        (folder := rig.folder / "neo4j").mkdir()
        _export(cortex, folder)
        files = ["--nodes=Entity=entities.csv", "--nodes=Assertion=assertions.csv"]
        files += ["--relationships=FACT=facts.csv", "--relationships=joins.csv"]
        server.import_files(folder, "--multiline-fields=true", *files)
        started = rig.enter_context(server.running(folder, JAVA, SETTINGS))
        with started.driver() as driver:
            for statement in _INDEXES:
                driver.execute_query(statement)
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = {"URL": started.url, "PASSWORD": started.password}
        self._client = rig.enter_context(subprocess.Popen([python_with(DRIVER), PROGRAM], env=environment, **pipes))

    def ask(self, statement: str, parameters: dict[str, Any]) -> tuple[dict[str, Any], float]:
        """The answer, and its milliseconds."""
        assert self._client.stdout
        print(json.dumps([statement, parameters]), file=self._client.stdin, flush=True)
        answer, milliseconds = json.loads(self._client.stdout.readline())
        return answer, milliseconds


def _export(cortex: Cortex, folder: Path) -> None:
    with cortex.database() as database, (folder / "entities.csv").open("w") as nodes:
        database.execute("SET work_mem = '512MB'")
        database.execute(_SAID)
        for name, statement in _COPIED.items():
            with database.cursor().copy(f"COPY ({statement}) TO STDOUT CSV HEADER") as rows:
                (folder / name).write_bytes(b"".join(rows))
        write = csv.writer(nodes).writerow
        write([":ID", "number:long", "id", "type", "name"])
        for number, name in database.execute(_ENTITIES):
            write([number, number, vocabulary.id_of(number), vocabulary.type_of(number).value, name])
        facts = database.execute(_FACTS).fetchall()
    with (folder / "facts.csv").open("w") as file:
        write = csv.writer(file).writerow
        numbers = [f"{name}:long" for name in ("near", "far", "key", "subject", "digest")]
        write([":START_ID", ":END_ID", *numbers, "id", "predicate", "until:int", "audiences:int[]", "counts:int[]"])
        for key, subject, digest, other, *rest in facts:
            fact_id = f"{vocabulary.id_of(subject)}-{vocabulary.digest(digest, other):016x}"
            for ends in ((subject, other), (other, subject)):
                write([*ends, *ends, key, subject, digest, fact_id, *rest])
