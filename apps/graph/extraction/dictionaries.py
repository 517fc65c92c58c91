"""Keeps each dictionary as a source with its readers, and loads them all for matching."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.db import transaction

from apps.core.actor import EVERYONE, Actor
from apps.graph import vocabulary
from apps.graph.extraction import entries
from apps.graph.extraction.models import Dictionary
from apps.graph.extraction.patterns.matching import Matcher
from apps.sources import artifacts, publishing
from apps.sources.models import Source, SourceVersion

DOCUMENT_TYPE = "dictionary"


@dataclass(frozen=True)
class Shelf:
    """A workspace's dictionaries as they are now, by their sources."""

    versions: frozenset[UUID]
    sources: frozenset[UUID]
    open_from: dict[UUID, int]
    """Of those that everyone may read: the clearance that it takes."""

    @property
    def matcher(self) -> Matcher:
        return _matcher(self.versions)

    @property
    def edition(self) -> int:
        return vocabulary.digest(sorted(self.versions), sorted(self.open_from.items()))

    def open_at(self, sensitivity: int) -> set[UUID]:
        """Those that every reader of such a document reads too. Only they may change what a document's words mean."""
        return {source for source, needed in self.open_from.items() if needed <= sensitivity}


def shelf(workspace_id: UUID) -> Shelf:
    theirs = Dictionary.objects.filter(workspace=workspace_id).values("source")
    sources = list(Source.objects.filter(pk__in=theirs, removed_at=None))
    shared = [one for one in sources if EVERYONE in one.readers and not (one.derived_from or one.quarantined_at)]
    return Shelf(
        frozenset(one.current_id for one in sources if one.current_id),
        frozenset(one.pk for one in sources),
        {one.pk: one.effective_sensitivity for one in shared},
    )


@transaction.atomic
def keep(
    actor: Actor,
    dictionary: Dictionary,
    listed: list[entries.Entry],
    *,
    readers: Collection[str],
    sensitivity: int,
    drawn_from: Collection[UUID] = (),
) -> None:
    # A source's readers see its old versions too, so what was drawn on other terms stays in a source of its own.
    drawing = (dictionary.drawn_as_id, dictionary.table, sorted(readers)) if drawn_from else ()
    external_id = f"dictionaries/{dictionary}-{vocabulary.digest(dictionary.pk, sensitivity, *drawing) % 16**8:08x}"
    text, title = entries.as_text(listed, dictionary.type), f"Dictionary: {dictionary}"
    terms = {"sensitivity": sensitivity}
    version = artifacts.keep(
        actor, external_id, title, text, DOCUMENT_TYPE, drawn_from=drawn_from, readers=readers, terms=terms
    )
    if dictionary.source_id != version.source_id:
        withdraw(actor, dictionary)
        note(dictionary, source_id=version.source_id)


@transaction.atomic
def withdraw(actor: Actor, dictionary: Dictionary) -> None:
    """Nobody is left a reader, since a removed source's versions can still be opened."""
    if source := Source.objects.filter(pk=dictionary.source_id).first() if dictionary.source_id else None:
        publishing.withdraw(source.connector, [source.external_id], actor)
        source.overwrite(readers=[], inherits_readers=False)
        note(dictionary, source_id=None)


def note(dictionary: Dictionary, **observed: object) -> None:
    Dictionary.objects.filter(pk=dictionary.pk).update(**observed)
    vars(dictionary).update(observed)


@lru_cache(maxsize=2)
def _matcher(versions: frozenset[UUID]) -> Matcher:
    """An identifier of digits alone would match any amount or year."""
    texts = SourceVersion.objects.filter(pk__in=versions).values_list("source", "text")
    return Matcher(
        (spelling, line.entity._replace(learnt_from=source))
        for source, text in texts
        for line in entries.lines(text)
        for spelling in (line.entity.name, *line.aliases, *line.identifiers)
        if not spelling.isdigit()
    )
