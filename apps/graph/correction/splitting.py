"""Splits an entity by its sources. Within one source a name means one thing, so a source's facts move together."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice
from uuid import UUID

import numpy as np
from pydantic import BaseModel, Field

from apps.core.actor import Actor
from apps.core.errors import Invalid
from apps.core.registry import Output
from apps.graph import store, vocabulary
from apps.graph.correction.merging import Made
from apps.graph.retrieval import walking
from apps.graph.retrieval.atlas import Index, Rows
from apps.graph.retrieval.describing import Description
from apps.graph.retrieval.opening import Opened, open_for
from apps.graph.retrieval.results import Fact, Node
from apps.graph.retrieval.sight import Sight
from apps.graph.retrieval.walking import Edge

FACTS_SHOWN = 8


class Part(BaseModel):
    source_id: UUID
    external_id: str
    name: str = Field(description="What this source calls the entity.")
    facts: list[Fact] = Field(description=f"Up to {FACTS_SHOWN} of those that would move.")
    assertion_count: int


class Parts(Output):
    entity: Node
    parts: list[Part]
    total: int


def parts(actor: Actor, entity_id: str, offset: int, limit: int) -> Parts:
    """Of the entity itself. One that is merged into it is asked about, and split, under its own id."""
    opened = open_for(actor)
    sight, number = opened.sight, _own_number(opened, entity_id)
    names = _rows(sight, sight.atlas.names, number)
    said = np.concatenate([_rows(sight, index, number) for index in (sight.atlas.links, sight.atlas.values)])
    slots = np.unique(names["source"])
    slots = slots[np.argsort(sight.atlas.sources["rank"][slots], kind="stable")]
    found: dict[int, list[Edge]] = defaultdict(list)
    for slot in slots[offset : offset + limit].tolist():
        for rows, most in ((names, 1), (said, FACTS_SHOWN)):
            found[slot] += islice(walking.edges_of(sight, rows[rows["source"] == slot]), most)
    description = Description(opened, [number], [edge for edges in found.values() for edge in edges])
    listed = [
        Part(
            source_id=facts[0].evidence[0].source_id,
            external_id=facts[0].evidence[0].external_id,
            name=facts[0].value or "",
            facts=facts[1:],
            assertion_count=int(np.count_nonzero(said["source"] == slot)),
        )
        for slot, edges in found.items()
        if (facts := description.facts(edges))
    ]
    return Parts(entity=description.node(number), parts=listed, total=len(slots)).drawn_from(description.evidence)


def split(actor: Actor, entity_id: str, source_ids: Collection[UUID]) -> Made:
    store.take_turn(actor.workspace_id)
    opened = open_for(actor)
    sight, number = opened.sight, _own_number(opened, entity_id)
    names = _rows(sight, sight.atlas.names, number)
    naming = set(names["source"].tolist())
    chosen = {sight.atlas.slot_of(pk): pk for pk in source_ids}
    if strays := [pk for slot, pk in chosen.items() if slot not in naming]:
        raise Invalid(f"{strays[0]} is not among this entity's sources. `graph_entity_sources` lists them.")
    if not naming - chosen.keys():
        raise Invalid("That is all of its sources. Leave at least one with the entity.")
    moved = next(walking.edges_of(sight, names[np.isin(names["source"], list(chosen))]))
    description = Description(opened, [number], [moved])
    made = store.correct(actor, number, sources=chosen.values())
    name = next((str(fact.value) for fact in description.facts([moved])), description.node(number).name)
    node = Node(id=vocabulary.id_of(made.into), type=vocabulary.type_of(made.into), name=name)
    return Made(correction_id=made.pk, entity=node).drawn_from(description.evidence)


def _own_number(opened: Opened, entity_id: str) -> int:
    opened.sight.resolve(entity_id)
    return vocabulary.parse_id(entity_id)


def _rows(sight: Sight, index: Index, number: int) -> Rows:
    """Readable and served, without those of entities that are merged into this one."""
    rows = sight.atlas.rows.take(index.find(np.array([number]))[0])
    return rows[sight.admits(rows) & rows["is_served"]]
