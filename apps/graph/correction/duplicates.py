"""Suggests entities to merge, from the names that the viewer may read and no others."""

from collections import Counter
from collections.abc import Collection
from uuid import UUID

import numpy as np
from pydantic import BaseModel, Field

from apps.core import sql
from apps.core.actor import Actor
from apps.core.registry import Output
from apps.graph.correction import likeness
from apps.graph.correction.likeness import Name, Sign
from apps.graph.models import Correction
from apps.graph.retrieval import finding, walking
from apps.graph.retrieval.atlas import IDENTIFIER, NAME, Rows
from apps.graph.retrieval.describing import Description
from apps.graph.retrieval.opening import Opened, open_for
from apps.graph.retrieval.results import Node
from apps.graph.vocabulary import EntityType

MOST_NAMES = 20_000
"""Of each type."""
USUAL_TYPES = [kind for kind in EntityType if kind not in {EntityType.DOCUMENT, EntityType.TICKET, EntityType.TASK}]
"""The others have keys of their own, and often share a title."""

_VALUES = "SELECT id, predicate, value FROM graph_assertion WHERE id = ANY(%b) AND erased_at IS NULL"


class Suggestion(BaseModel):
    entity: Node
    into: Node = Field(description="The one that more sources name.")
    reason: str
    alike: list[str] = Field(description="The two names, aliases or identifiers that are alike.")


class Duplicates(Output):
    suggestions: list[Suggestion] = Field(description="The plainest first.")
    total: int
    truncated: bool = Field(description=f"A type has over {MOST_NAMES:,} names, and the rest were not compared.")


def suggest(actor: Actor, types: Collection[str], offset: int, limit: int) -> Duplicates:
    opened = open_for(actor)
    rows = opened.sight.atlas.rows
    rows = rows[(rows["role"] >= NAME) & (rows["role"] <= IDENTIFIER) & rows["is_served"]]
    rows = opened.sight.merged(rows[opened.sight.admits(rows)])
    mentions = Counter(rows["subject"][rows["role"] == NAME].tolist())
    apart, truncated = _told_apart(opened), False
    grounds: dict[Name, UUID] = {}
    for kind in dict.fromkeys(types or USUAL_TYPES):
        named = _distinct(rows[np.isin(rows["subject"], finding.of_types(list(mentions), [kind]))])
        truncated |= len(named) > MOST_NAMES
        grounds |= _names(named[:MOST_NAMES])
    found = [pair for pair in likeness.pairs(grounds) if (pair.first.entity, pair.second.entity) not in apart]
    found.sort(key=lambda pair: (list(Sign).index(pair.sign), pair.first.value, pair.second))

    shown = found[offset : offset + limit]
    names_shown = [name for pair in shown for name in (pair.first, pair.second)]
    cited = rows[np.isin(rows["id"], np.array([grounds[name].bytes for name in names_shown], "V16"))]
    description = Description(opened, [], list(walking.edges_of(opened.sight, cited)))
    suggestions = []
    for sign, *two in shown:
        lesser, greater = sorted(two, key=lambda name: (mentions[name.entity], len(name.value)))
        entity, into = description.node(lesser.entity), description.node(greater.entity)
        suggestions.append(Suggestion(entity=entity, into=into, reason=sign.value, alike=[lesser.value, greater.value]))
    return Duplicates(suggestions=suggestions, total=len(found), truncated=truncated).drawn_from(description.evidence)


def _distinct(rows: Rows) -> Rows:
    """One row for each name of each entity, in the order of their numbers."""
    rows = rows[np.lexsort((rows["fact"], rows["subject"]))]
    is_new = np.ones(len(rows), np.bool_)
    is_new[1:] = (rows["subject"][1:] != rows["subject"][:-1]) | (rows["fact"][1:] != rows["fact"][:-1])
    return rows[is_new]


def _names(rows: Rows) -> dict[Name, UUID]:
    """Each with an assertion that gives it."""
    entities = {UUID(bytes=pk): number for pk, number in rows[["id", "subject"]].tolist()}
    stored = sql.query(_VALUES, [list(entities)], binary=True) if entities else []
    return {Name(entities[pk], predicate, value): pk for pk, predicate, value in stored}


def _told_apart(opened: Opened) -> set[tuple[int, ...]]:
    """By a dismissal or a split. Each pair is in order."""
    standing = Correction.objects.filter(workspace=opened.actor.workspace_id, undone_at=None)
    ends = np.array(standing.exclude(kind=Correction.Kind.MERGE).values_list("entity", "into"), np.int64)
    return {tuple(sorted(pair)) for pair in opened.sight.canonical(ends.ravel()).reshape(-1, 2).tolist()}
