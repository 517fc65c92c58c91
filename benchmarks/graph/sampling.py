"""Draws a seeded sample of the facts that Cortex extracts from a folder, for someone to judge against the evidence.

python -m benchmarks.graph.sampling FOLDER --seed 7 > sample.json
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import click

from benchmarks.rig import Cortex, Rig
from benchmarks.search import client

NAMING = {"name", "identifier"}


def listed(cortex: Cortex, token: str, query: str) -> Iterator[dict[str, Any]]:
    address = f"{cortex.address}/api/v1/{query}limit=100"
    while address:
        with urlopen(Request(address, headers={"Authorization": f"Bearer {token}"})) as answer:  # noqa: S310
            page = json.load(answer)
        yield from page["results"]
        address = page["next"]


def in_words(fact: dict[str, Any]) -> dict[str, Any]:
    subject, other = (end and f"{end['type']}: {end['name']}" for end in (fact["subject"], fact["object"]))
    evidence = {name: fact["evidence"][0][name] for name in ("external_id", "quote")}
    return {"subject": subject, "predicate": fact["predicate"], "object": other or fact["value"], **evidence}


def spread(facts: list[dict[str, Any]], size: int, seed: int) -> list[dict[str, Any]]:
    """Evenly over the predicates, or links and headings, which are many and seldom wrong, would fill the sample."""
    chance, groups = random.Random(seed), defaultdict(list)  # noqa: S311
    for fact in sorted(facts, key=lambda fact: json.dumps(fact, sort_keys=True)):
        groups[fact["predicate"]].append(fact)
    shuffled = [chance.sample(group, len(group)) for _, group in sorted(groups.items())]
    return list(filter(None, chain.from_iterable(zip_longest(*shuffled))))[:size]


def report(cortex: Cortex, seed: int, size: int) -> dict[str, Any]:
    token = cortex.run("token", "reader")
    stated = [
        fact
        for source in listed(cortex, token, "sources/?")
        for fact in listed(cortex, token, f"assertions/?source__id={source['id']}&")
        if fact["predicate"] not in NAMING
    ]
    facts = {fact["id"]: in_words(fact) for fact in sorted(stated, key=lambda fact: str(in_words(fact)))}
    return {
        "entities": Counter(entity["type"] for entity in listed(cortex, token, "entities/?")),
        "facts": Counter(fact["predicate"] for fact in facts.values()),
        "sample": spread(list(facts.values()), size, seed),
    }


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--seed", type=int, required=True)
@click.option("--size", default=100)
def main(folder: Path, seed: int, size: int) -> None:
    with Rig() as rig:
        cortex = rig.cortex("cortex")
        client.apply(cortex, users=[{"name": "reader"}], connectors=[client.folder_connector("files", folder)])
        client.sync(cortex, "files")
        print(json.dumps(report(cortex, seed, size), indent=1, ensure_ascii=False))


if __name__ == "__main__":
    main()
