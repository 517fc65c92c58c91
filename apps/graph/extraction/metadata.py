"""What Cortex knows of a source apart from its words: its owner, who added it, and a metric's tables."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from apps.connectors.kinds import SourceKind
from apps.connectors.models import Connector
from apps.graph.extraction import linking
from apps.graph.extraction.patterns import mentions
from apps.graph.extraction.patterns.findings import Finding, Named
from apps.sources.models import SourceVersion

_METRIC_OWNERS = re.compile(r"\nOwned by (.+)\.\Z")
_FOREIGN_KEY = re.compile(r"^- .{1,500} refers to (.{1,200}?) \(.*\)$", re.MULTILINE)


class Current(NamedTuple):
    """A source's current version. Models would cost more than reading a small file does."""

    source_id: UUID
    path: str
    kind: str
    document_type: str
    read_as: str
    sensitivity: int
    owner: str | None
    version_id: UUID
    title: str
    text: str
    places: list[tuple[int, str]]
    drawn_from: list[UUID]
    observed_at: datetime


def entity(connector: Connector, source: Current) -> Named:
    if source.kind == SourceKind.TABLE:
        return mentions.table(source.path)
    if source.kind == SourceKind.METRIC:
        return Named("metric", source.title, f"{connector.pk}/{source.path}")
    return linking.document(connector, source.path, source.title)


def findings(connector: Connector, source: Current, own: Named, *, names_its_owner: bool) -> Iterator[Finding]:
    """The owner of its record counts only for a source that does not name one itself."""
    owners = _METRIC_OWNERS.search(source.text) if source.kind == SourceKind.METRIC else None
    if owners:
        for audience, _, name in (one.rpartition(":") for one in owners[1].split(", ")):
            owner = Named("team" if audience == "group" else "person", name)
            yield Finding(own, "owned_by", owner, owners.start() + 1, owners.end(), 1)
    elif source.owner and not names_its_owner:
        yield Finding(own, "owned_by", Named("person", source.owner), 0, 0, 1)
    if connector.type == "library" and source.read_as:
        predicate = "authored_by" if source.document_type == "note" else "uploaded_by"
        yield Finding(own, predicate, Named("person", source.read_as), 0, 0, 1)
    if source.kind == SourceKind.METRIC:
        tables = SourceVersion.objects.filter(pk__in=source.drawn_from).values_list("source__external_id", flat=True)
        yield from (Finding(own, "computed_from", mentions.table(name), 0, 0, 1) for name in tables)
    if source.kind == SourceKind.TABLE:
        yield Finding(own, "stored_in", Named("system", connector.name, str(connector.pk)), 0, 0, 1)
        for key in _FOREIGN_KEY.finditer(source.text):
            yield Finding(own, "refers_to", mentions.table(key[1]), *key.span(), 1)
