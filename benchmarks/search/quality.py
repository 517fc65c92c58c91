"""nDCG@10 on judged collections, and the cost of a sync that finds nothing new. Both use the default settings."""

import csv
import json
import math
import os
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.rig import Cortex, Rig, say
from benchmarks.search import client

COLLECTIONS = Path(os.environ.get("CORTEX_TEST_DATA", "../shared/data")) / "retrieval"
UNCHANGED_FILES = 10_000


def names() -> list[str]:
    return sorted(path.parent.name for path in COLLECTIONS.glob("*/qrels.tsv"))


def records(collection: str, name: str) -> list[dict[str, Any]]:
    with (COLLECTIONS / collection / f"{name}.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def ndcg(found: list[str], gains: dict[str, int]) -> float:
    def discounted(ordered: list[int]) -> float:
        return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(ordered[:10]))

    return discounted([gains.get(name, 0) for name in found]) / discounted(sorted(gains.values(), reverse=True))


def judge(rig: Rig, cortex: Cortex, collection: str) -> dict[str, float]:
    folder = rig.folder / collection
    folder.mkdir()
    for document in records(collection, "corpus"):
        (folder / f"{document['_id']}.md").write_text(f"# {document['title']}\n\n{document['text']}\n")
    client.apply(
        cortex,
        users=[{"name": collection}],
        connectors=[client.folder_connector(collection, folder) | {"readers": [f"user:{collection}"]}],
    )
    say(f"Syncing {collection} ...")
    seconds = client.sync(cortex, collection)
    gains: defaultdict[str, dict[str, int]] = defaultdict(dict)
    with (COLLECTIONS / collection / "qrels.tsv").open() as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            gains[row["query-id"]][row["corpus-id"]] = int(row["score"])
    queries = [query for query in records(collection, "queries") if query["_id"] in gains]
    found, median_ms = client.timed(client.Caller(cortex, collection), [query["text"] for query in queries])
    score = statistics.mean(ndcg(hits, gains[query["_id"]]) for query, hits in zip(queries, found, strict=True))
    return {"ndcg_at_10": round(score, 4), "sync_seconds": round(seconds), "median_ms": round(median_ms, 1)}


def resync(rig: Rig, cortex: Cortex) -> dict[str, float]:
    """Files of one line make the first sync as short as it can be."""
    folder = rig.folder / "unchanged"
    for number in range(UNCHANGED_FILES):
        (folder / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (folder / str(number // 100) / f"{number}.txt").write_text(f"Parcel {number} has left the warehouse.")
    client.apply(cortex, connectors=[client.folder_connector("unchanged", folder) | {"readers": []}])
    first, second = client.sync(cortex, "unchanged"), client.sync(cortex, "unchanged")
    return {"first_seconds": round(first, 1), "second_seconds": round(second, 2), "share": round(second / first, 4)}
