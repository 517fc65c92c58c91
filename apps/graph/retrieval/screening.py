"""Which assertions would show a reader a value that is masked for them. For that reader they do not exist."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from uuid import UUID

from django.db.models import Count, Q

from apps.connectors.models import Connector
from apps.core import sql
from apps.core.actor import Actor
from apps.graph import vocabulary
from apps.graph.models import Assertion, Correction, Entity
from apps.ledger.redaction import Mask
from apps.sources import masking
from apps.sources.texts import MaskedText

Masks = frozenset[tuple[UUID, frozenset[str]]]
"""Connectors, each with the fields that are masked on it."""


def masks_of(actor: Actor, connector_ids: Iterable[UUID]) -> Masks:
    return frozenset((pk, fields) for pk in connector_ids if (fields := masking.fields_for(actor, pk)))


def hidden(masks: Masks) -> set[UUID]:
    found: set[UUID] = set()
    for connector_id, fields in masks:
        for source, version in [("source", "version"), ("via", "via__current")]:
            theirs = Assertion.objects.filter(Q((f"{source}__connector", connector_id)), erased_at=None)
            for version_id, count in theirs.values_list(version).annotate(Count("pk")):
                found |= _screened(version_id, version, count, fields)
            predicates = theirs.exclude(predicate__in=vocabulary.NAMING).values_list("predicate", flat=True).distinct()
            if sensitive := [name for name in predicates if Mask(fields).fields({name: 0}) != {name: 0}]:
                found.update(theirs.filter(predicate__in=sensitive).values_list("pk", flat=True))
    return found


def limits(actor: Actor) -> Q:
    """What `Sight` keeps from a reader of an assertion's source, for those who ask the table itself."""
    connector_ids = Connector.objects.filter(workspace=actor.workspace_id).values_list("pk", flat=True)
    classified = Entity.objects.filter(workspace=actor.workspace_id, sensitivity__gt=actor.clearance)
    above = set(classified.values_list("number", flat=True))
    moves = _moves(actor.workspace_id) if above else {}

    def is_above(end: str) -> Q:
        found = Q((f"{end}__in", above))
        for (number, into), sources in moves.items():
            theirs = Q((end, number), source__in=sources)
            if into in above:
                found |= theirs
            elif number in above:
                found &= ~theirs
        return found

    cleared = ~is_above("subject") & (Q(object=None) | ~is_above("object"))
    return cleared & ~Q(pk__in=hidden(masks_of(actor, connector_ids)))


def _moves(workspace_id: UUID) -> dict[tuple[int, int], list[UUID]]:
    """For an entity as it is stored and the one that splits have made of it, the sources in which that is so."""
    splits = Correction.objects.filter(workspace=workspace_id, kind=Correction.Kind.SPLIT, undone_at=None)
    shown_as: dict[UUID, dict[int, int]] = defaultdict(dict)
    for entity, into, sources in splits.values_list("entity", "into", "sources"):
        for source in sources:
            so_far = {entity: entity} | shown_as[source]
            shown_as[source] = {number: into if now == entity else now for number, now in so_far.items()}
    moves = defaultdict(list)
    for source, numbers in shown_as.items():
        for move in numbers.items():
            moves[move].append(source)
    return moves


@lru_cache(maxsize=200_000)
def _screened(version_id: UUID, path: str, count: int, fields: frozenset[str]) -> frozenset[UUID]:
    """`count` is only for the cache: assertions are added, and never changed."""
    [(stored, source_id)] = sql.query("SELECT text, source_id FROM sources_sourceversion WHERE id = %s", [version_id])
    if (shown := masking.hide(fields, stored)) == stored:
        return frozenset()
    text, folded_stored, folded_shown = MaskedText(stored, shown), vocabulary.fold(stored), vocabulary.fold(shown)
    is_own = path == "version"

    def tells(row: Assertion) -> bool:
        value = vocabulary.fold(row.value)
        in_evidence = is_own and text.part(row.start, row.end) != stored[row.start : row.end]
        return in_evidence or (value in folded_stored and value not in folded_shown)

    rows = list(Assertion.objects.filter(Q(source=source_id, version=version_id) if is_own else Q(via=source_id)))
    telling = {row for row in rows if tells(row)}
    # An entity's id is a digest of its name or identifier, which could be guessed from it.
    unnamed = {row.subject for row in telling if row.predicate in {vocabulary.NAME, vocabulary.IDENTIFIER}}
    return frozenset(row.pk for row in rows if row in telling or row.subject in unnamed or row.object in unnamed)
