"""Reads a batch of sources with every extractor, and gives what each says as claims."""

import logging
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import cast
from uuid import UUID

from apps.connectors.kinds import SourceKind
from apps.connectors.models import Connector
from apps.graph.claims import Claim, Thing
from apps.graph.extraction import entries, linking, metadata
from apps.graph.extraction.dictionaries import Shelf
from apps.graph.extraction.metadata import Current
from apps.graph.extraction.patterns import fields, links, mentions, sentences, tables
from apps.graph.extraction.patterns.findings import Finding, Named, Page
from apps.graph.models import Method

logger = logging.getLogger(__name__)

MOST_RELATIONS = 20_000
MOST_MENTIONS = 1_000
"""Of one document, and as many for each dictionary."""


class Reader:
    def __init__(self, connector: Connector, shelf: Shelf) -> None:
        self._connector, self._shelf = connector, shelf
        self.problems: dict[str, str] = {}

    def read(self, sources: Sequence[Current], *, are_new: bool) -> dict[UUID, list[Claim]]:
        pages = {source.source_id: self._page(source) for source in sources}
        linked = linking.follow(self._connector, pages, are_new=are_new)
        said = {}
        for source in sources:
            try:
                said[source.source_id] = self._claims(source, pages[source.source_id], linked.get(source.source_id, ()))
            except Exception:  # or one document would hold up all that come after it
                logger.exception("Facts could not be extracted from a source of %s", self._connector)
                self.problems[source.path] = (
                    "An unexpected error stopped its reading. The server's log has the details."
                )
                said[source.source_id] = []
        return said

    def _page(self, source: Current) -> Page:
        own = metadata.entity(self._connector, source)
        page = Page(own, source.path, source.text, source.places, source.document_type == "email")
        if usable := self._shelf.open_at(source.sensitivity):
            page.known = partial(self._shelf.matcher.named, dictionaries=usable)
        return page

    def _claims(self, source: Current, page: Page, linked: Iterable[Finding]) -> list[Claim]:
        if source.kind == SourceKind.ARTIFACT and source.document_type == "note":
            return []  # a person's own word, which they have asserted themselves
        if source.source_id in self._shelf.sources:
            return [
                Claim(Thing(*line.entity[:3], line.aliases, line.identifiers), start=line.start, end=line.end)
                for line in entries.lines(source.text)
            ]
        own, is_prose = page.document, source.kind not in (SourceKind.TABLE, SourceKind.METRIC)
        found = list(linked)
        if is_prose:
            stated = chain(fields.findings(page), tables.findings(page), sentences.findings(page))
            found += self._first(MOST_RELATIONS, stated, page)
            found += self._first(MOST_MENTIONS, chain(mentions.findings(page), links.findings(page)), page)
        if self._shelf.versions:
            found += self._shelf.matcher.findings(page, MOST_MENTIONS)
        found = _without_echoes(found)
        is_owned = any(one[:2] == (own, "owned_by") for one in found)
        known = metadata.findings(self._connector, source, own, names_its_owner=is_owned)
        claims = [*_as_claims(found, Method.DETERMINISTIC), *_as_claims(known, Method.METADATA)]
        # Were it made for a claim that rests on another source, the document's entity would hint at that claim.
        if any(claim.via is None for claim in claims):
            claims.append(Claim(Thing(*own[:3]), method=Method.METADATA))
        return claims

    def _first(self, most: int, findings: Iterable[Finding], page: Page) -> Collection[Finding]:
        kept: dict[Hashable, Finding] = {}
        for finding in findings:
            if len(kept) == most:
                self.problems[page.path] = f"Only its first {most:,} facts of one kind were taken."
                break
            key = (*finding[:3], finding.valid_from, finding.valid_until)
            if key not in kept or kept[key].confidence < finding.confidence:
                kept[key] = finding
        return kept.values()


def _without_echoes(found: list[Finding]) -> list[Finding]:
    """An address beside a name is not a second person, and a dictionary need not find what a document describes."""
    addresses = {one.object for one in found if one.predicate == "identifier"}
    described = {one.object for one in found if one.predicate == "describes"}

    def is_echo(named: Named) -> bool:
        return named in described if named.learnt_from else "@" in named.name and named.name in addresses

    return [one for one in found if not (one.predicate == "mentions" and is_echo(cast(Named, one.object)))]


def _as_claims(findings: Iterable[Finding], method: str) -> Iterator[Claim]:
    for one in findings:
        other = Thing(*one.object[:3]) if isinstance(one.object, Named) else one.object
        via = one.subject.learnt_from or getattr(one.object, "learnt_from", None)
        terms = (method, one.confidence, one.valid_from, one.valid_until, via)
        yield Claim(Thing(*one.subject[:3]), one.predicate, other, one.start, one.end, *terms)
