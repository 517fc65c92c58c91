"""Fills an instance with a seeded graph, through the store that extraction writes to. It runs in that instance."""

import sys
from collections.abc import Iterator
from datetime import date

import numpy as np

SHARES = [0.05, 0.1, 0.1, 0.1, 0.15, 0.15, 0.25, 0.1]
"""Of the sources, for each set of readers."""
NAMED, RELATED = 20, 30
"""A source's assertions: it names this many entities, and states this many relations among them."""
ASSERTIONS_PER_ENTITY = 10
TYPES = ["person", "team", "customer", "vendor", "system", "process"]
PREDICATES = ["depends_on", "uses", "member_of", "links_to"]
SOURCES_AT_A_TIME = 500

Relation = tuple[int, str, int]


def documents(assertions: int) -> Iterator[tuple[int, list[int], list[Relation]]]:
    """Each with its set of readers. Entities are mentioned by Zipf's law, which makes the first ones hubs."""
    dice = np.random.default_rng(7)
    weights = np.cumsum(1 / np.arange(1, assertions // ASSERTIONS_PER_ENTITY + 1))
    pairs = [(one, other) for one in range(NAMED) for other in range(one)]
    for audience in dice.choice(len(SHARES), assertions // (NAMED + RELATED), p=SHARES).tolist():
        drawn = weights.searchsorted(dice.random(4 * NAMED) * weights[-1]).tolist()
        named = list(dict.fromkeys(drawn))[:NAMED]
        chosen = [pairs[place] for place in dice.choice(len(pairs), RELATED, replace=False)]
        predicates = dice.choice(PREDICATES, RELATED).tolist()
        yield audience, named, [(named[a], by, named[b]) for (a, b), by in zip(chosen, predicates, strict=True)]


def fill(assertions: int) -> None:
    from apps.connectors.kinds import Document, Listed
    from apps.connectors.models import Connector
    from apps.graph import store
    from apps.graph.claims import Claim, Thing
    from apps.sources import publishing

    publishing.subscribers.clear()  # or the text would be embedded, and facts extracted from it a second time
    connector, planned = Connector.objects.get(name="files"), list(documents(assertions))
    things = [Thing(TYPES[n % len(TYPES)], f"Entity {n}") for n in range(assertions // ASSERTIONS_PER_ENTITY)]
    for first in range(0, len(planned), SOURCES_AT_A_TIME):
        readings, said = [], []
        for number, (audience, named, relations) in enumerate(planned[first : first + SOURCES_AT_A_TIME], first):
            path, text, claims = f"{audience}/{number}.md", "", [Claim(things[one]) for one in named]
            for subject, predicate, other in relations:
                sentence = f"We were told that Entity {subject} {predicate.replace('_', ' ')} Entity {other}.\n"
                until = date(2020, 1, 1) if (subject + other) % 10 == 0 else None
                span = len(text), len(text := text + sentence)
                claims.append(Claim(things[subject], predicate, things[other], *span, valid_until=until))
            readings.append(publishing.Reading(Listed(path, "1"), Document(path, text, "")))
            said.append(claims)
        versions = [source.current for source in publishing.publish(connector, readings).sources if source.current]
        store.record(connector.workspace_id, "benchmark", dict(zip(versions, said, strict=True)))


if __name__ == "__main__":
    from cortex.cli import frame

    with frame.instance():
        fill(int(sys.argv[1]))
