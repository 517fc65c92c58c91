"""Turns the next operations into a batch for Neo4j, from the graph as it is at that moment."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.core import sql
from apps.core.actor import Actor
from apps.graph import joining, vocabulary
from apps.graph.models import Assertion, Correction, Entity
from apps.graph.models.assertion import SERVED
from apps.graph.projection import admission, log
from apps.graph.projection.models import AdmittedSource, Operation, Placement, Projection

OPERATIONS_AT_A_TIME = 2000
Row = dict[str, Any]

_COPIED = ["confidence", "method", "valid_from", "valid_until", "observed_at"]
_SOURCES = """
    SELECT source_id FROM graph_assertion WHERE id = ANY(%(ids)b)
    UNION SELECT via_id FROM graph_assertion WHERE id = ANY(%(ids)b) AND via_id IS NOT NULL
"""
_PLACED = "SELECT id, assertion_id, subject, head, tail, is_naming FROM graph_placement WHERE assertion_id = ANY(%b)"
_STAYING = "projection_id = %(workspace)s AND placed.id <> ALL(%(stale)b::bigint[])"
_NAMINGS = f"""
    SELECT head, predicate, value FROM graph_placement placed JOIN graph_assertion said ON said.id = assertion_id
    WHERE head = ANY(%(entities)b::bigint[]) AND is_naming AND value <> '' AND {_STAYING}
    GROUP BY head, predicate, value ORDER BY max(confidence) DESC, count(DISTINCT source_id) DESC, value
"""  # noqa: S608
_UNUSED = f"""
    SELECT number FROM unnest(%(entities)b::bigint[]) number
    WHERE NOT EXISTS (SELECT FROM graph_placement placed WHERE head = number AND {_STAYING})
      AND NOT EXISTS (SELECT FROM graph_placement placed WHERE tail = number AND {_STAYING})
"""  # noqa: S608


class Place(NamedTuple):
    """Its fields are columns of `Placement`."""

    assertion_id: UUID
    subject: int
    head: int
    tail: int | None
    is_naming: bool


@dataclass
class Batch:
    operations: list[int]
    stale: list[int] = field(default_factory=list)
    """Placements that it takes out of Neo4j."""
    steps: defaultdict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    """The rows for each of `target.STEPS`."""


@contextmanager
def one_moment() -> Iterator[None]:
    """So that a source cannot be closed for one statement and open again for the next, and leave no trace."""
    with transaction.atomic():
        sql.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


@one_moment()
def next_batch(projection: Projection) -> Batch | None:
    reader = admission.reader(projection)
    corrected = _Corrected(projection, reader)
    waiting = Operation.objects.filter(projection=projection).order_by("can_wait", "id")
    operations = dict(waiting.values_list("id", "assertion_id")[:OPERATIONS_AT_A_TIME])
    if not operations:
        return None
    batch, ids = Batch(list(operations)), list(set(operations.values()))
    sources = [source for (source,) in sql.query(_SOURCES, {"ids": ids})]
    log.review_sources(reader, sources)
    admitted = set(AdmittedSource.objects.filter(pk__in=sources).values_list("pk", flat=True))
    wanted = {place: row for row in _served(reader, ids, admitted) if (place := corrected.place(row))}
    placed = {Place(*columns): pk for pk, *columns in sql.query(_PLACED, [ids])}
    stale = [place for place in placed if place not in wanted]
    batch.stale = [placed[place] for place in stale]
    with sql.copy_in(f"COPY graph_placement ({', '.join(Place._fields)}, projection_id) FROM STDIN") as copy:
        for place in wanted.keys() - placed.keys():
            copy.write_row((*place, projection.pk))
    _add_relationships(batch, projection, wanted, stale)
    _add_entities(batch, projection, list(wanted), stale)
    projection.note(next_stamp=uuid4())
    return batch


@transaction.atomic
def finish(projection: Projection, batch: Batch) -> None:
    sql.query("DELETE FROM graph_operation WHERE id = ANY(%b::bigint[])", [batch.operations])
    sql.query("DELETE FROM graph_placement WHERE id = ANY(%b::bigint[])", [batch.stale])
    projection.note(stamp=projection.next_stamp, applied_at=timezone.now(), checked_at=timezone.now(), problem="")


class _Corrected:
    """Applies `Correction`s and entities' own sensitivity, for the entities that Neo4j has."""

    def __init__(self, projection: Projection, reader: Actor) -> None:
        standing = list(Correction.objects.filter(workspace=projection.pk, undone_at=None))
        self.splits = defaultdict(list)
        for split in (one for one in standing if one.kind == Correction.Kind.SPLIT):
            for source_id in split.sources:
                self.splits[source_id].append(split)
        classified = Entity.objects.filter(workspace=projection.pk, sensitivity__gt=0)
        self.hidden = set(classified.filter(sensitivity__gt=reader.clearance).values_list("number", flat=True))
        self.merges = self._merged(projection, [one for one in standing if one.kind == Correction.Kind.MERGE])
        if moved := self.merges.items() ^ dict(projection.merges).items():
            log.add_entities(projection.pk, [number for number, _ in moved], can_wait=False)
            projection.note(merges=sorted(self.merges.items()))

    def place(self, row: Row) -> Place | None:
        subject: int = row["subject"]
        other = row["object"]
        for split in self.splits.get(row["source_id"], ()):
            subject, other = (split.into if end == split.entity else end for end in (subject, other))
        if subject in self.hidden or other in self.hidden:
            return None
        is_naming = other is None and row["predicate"] in vocabulary.NAMING
        return Place(row["id"], subject, self.merges.get(subject, subject), self.merges.get(other, other), is_naming)

    def _merged(self, projection: Projection, merges: list[Correction]) -> dict[int, int]:
        ends = {end for merge in merges for end in (merge.entity, merge.into)} - self.hidden
        named = Placement.objects.filter(projection=projection, is_naming=True, subject__in=ends)
        existing = set(named.values_list("subject", flat=True).distinct())
        return joining.survivors([(merge.entity, merge.into) for merge in merges], existing)


def _served(reader: Actor, ids: list[UUID], admitted: set[UUID]) -> list[Row]:
    rows = (
        Assertion.objects.visible_to(reader)
        .filter(SERVED, pk__in=ids)
        .values(
            *["id", "subject", "predicate", "object", "value", "source_id", "via_id", "version_id", *_COPIED],
            path=F("source__external_id"),
            connector=F("source__connector__name"),
            number=F("version__number"),
        )
    )
    return [row for row in rows if {row["source_id"], row["via_id"] or row["source_id"]} <= admitted]


def _add_relationships(batch: Batch, projection: Projection, wanted: dict[Place, Row], stale: list[Place]) -> None:
    for place in (place for place in stale if not place.is_naming):
        batch.steps["drop_values" if place.tail is None else "drop_links"].append(_ends(place))
    for place, row in wanted.items():
        if not place.is_naming:
            properties = {name: row[name] for name in _COPIED} | {
                "workspace": projection.terms["workspace"],
                "connector": row["connector"],
                "source": row["path"],
                "source_id": str(row["source_id"]),
                "version": row["number"],
                "version_id": str(row["version_id"]),
            }
            told = {"type": row["predicate"].upper(), "value": row["value"], "properties": properties}
            batch.steps["put_values" if place.tail is None else "put_links"].append(_ends(place) | told)


def _add_entities(batch: Batch, projection: Projection, wanted: list[Place], stale: list[Place]) -> None:
    asked = {"workspace": projection.pk, "stale": batch.stale}
    unused = {number for (number,) in sql.query(_UNUSED, asked | {"entities": list(_entities_of(stale))})}
    renamed = _entities_of([place for place in (*wanted, *stale) if place.is_naming]) - unused
    said: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for number, predicate, value in sql.query(_NAMINGS, asked | {"entities": list(renamed)}):
        said[number, predicate].append(value)
    batch.steps["drop_entities"] = [{"id": vocabulary.id_of(number)} for number in unused]
    for number in renamed | _entities_of(wanted):
        kind, names = vocabulary.type_of(number).value, said[number, vocabulary.NAME]
        properties: Row = {"workspace": projection.terms["workspace"], "type": kind}
        if number in renamed:
            aliases = [value for value in dict.fromkeys(names + said[number, vocabulary.ALIAS]) if [value] != names[:1]]
            identifiers = said[number, vocabulary.IDENTIFIER]
            properties |= {"name": next(iter(names), None), "aliases": aliases, "identifiers": identifiers}
        row = {"id": vocabulary.id_of(number), "label": kind.capitalize(), "properties": properties}
        batch.steps["put_entities"].append(row)


def _entities_of(places: list[Place]) -> set[int]:
    return {end for place in places for end in (place.head, place.tail) if end is not None}


def _ends(place: Place) -> Row:
    tail = None if place.tail is None else vocabulary.id_of(place.tail)
    return {"id": str(place.assertion_id), "head": vocabulary.id_of(place.head), "tail": tail}
