from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

import pydantic
from django.db.models import Count, QuerySet
from pydantic import AwareDatetime, Field

from apps.connectors.kinds import SourceKind
from apps.core.actor import MANAGERS, Actor, Capability, Sensitivity
from apps.core.errors import NotFound
from apps.core.registry import Evidence, Input, Output, tool
from apps.sources import closures, history, listing, masking, records, standing, texts
from apps.sources.citations import Citation
from apps.sources.history import SourceEvent
from apps.sources.listing import Health
from apps.sources.models import Source, SourceVersion, Staleness, Trust
from apps.sources.records import SourceRecord
from apps.sources.standing import Standing

LONGEST_READ = 100_000
MOST_VERSIONS = 20

Offset = Annotated[int, Field(ge=0)]


class Paging(Input):
    connector: str | None = Field(None, max_length=100, description="Only this one's, by name.")
    after: str = Field("", max_length=5000, description="To continue a list: its `next_after`.")
    limit: int = Field(50, ge=1, le=500)


class Listing(Paging):
    path: str | None = Field(None, max_length=500, description="A part of the path, in any case.")
    kind: SourceKind | None = None
    domain: str | None = Field(None, max_length=100)
    trust: Trust | None = None
    staleness: Staleness | None = None
    health: Health | None = Field(None, description="Removed sources are listed only if this asks for them.")
    ownerless: bool | None = None
    closed: bool | None = Field(None, description="Whether it waits for someone to choose its readers.")


class Sources(Output):
    sources: list[SourceRecord]
    next_after: str | None


@tool(Capability.READ)
def source_list(actor: Actor, arguments: Listing) -> Sources:
    """List the sources that you may read or that you own, with their owners, freshness and health."""
    sources = listing.narrow(Source.objects.visible_to(actor), **arguments.model_dump(exclude={"after", "limit"}))
    return _page(actor, sources if arguments.health else sources.filter(removed_at=None), arguments)


@tool(Capability.READ)
def source_stale(actor: Actor, arguments: Paging) -> Sources:
    """List the sources that have not been observed within their freshness SLA."""
    return _page(actor, _watched(actor, arguments).filter(listing.stale()), arguments)


class ReopenRequest(Input):
    connector: str = Field(max_length=100)
    under: str = Field("", max_length=2000, description="How their paths begin. If empty, all of the connector's.")


class Reopened(Output):
    reopened: int
    proposed: int = Field(description="How many wait for another admin, since they would open to you.")


@tool(Capability.ADMIN, roles=MANAGERS, people_only=True)
def source_reopen(actor: Actor, arguments: ReopenRequest) -> Reopened:
    """Give sources that were closed when restricted content moved the readers of the place that they are in."""
    sources = Source.objects.filter(connector__name=arguments.connector, external_id__startswith=arguments.under)
    reopened, proposed = closures.reopen(actor, sources)
    return Reopened(reopened=reopened, proposed=proposed)


class HealthQuestion(Paging):
    trouble: Literal["failing", "stale", "ownerless"] = Field("failing", description="Which sources to list.")


class HealthAnswer(Sources):
    total: int = Field(description="Like the other counts, of the sources in use that you may see.")
    failing: int
    stale: int
    ownerless: int


@tool(Capability.READ)
def source_health(actor: Actor, arguments: HealthQuestion) -> HealthAnswer:
    """Count the sources that are failing, stale or ownerless, and list those with one of these troubles."""
    sources, troubles = _watched(actor, arguments), listing.troubles()
    counts = sources.aggregate(total=Count("pk"), **{name: Count("pk", filter=q) for name, q in troubles.items()})
    page = _page(actor, sources.filter(troubles[arguments.trouble]), arguments)
    return HealthAnswer(sources=page.sources, next_after=page.next_after, **counts).drawn_from(page.evidence)


class SourceId(Input):
    source_id: UUID


class Version(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(from_attributes=True)

    id: UUID
    number: int
    content_hash: str
    schema_hash: str
    observed_at: datetime
    valid_until: datetime | None
    purged_at: datetime | None
    sync_id: UUID | None
    call_id: UUID | None


class SourceDetails(SourceRecord):
    versions: list[Version] = Field(description=f"The latest {MOST_VERSIONS}, if you may read the source.")


@tool(Capability.READ)
def source_get(actor: Actor, arguments: SourceId) -> SourceDetails:
    """Get a source's record and its versions, without their text."""
    record = records.get(actor, arguments.source_id)
    latest = SourceVersion.objects.visible_to(actor).filter(source=record.source_id).defer("text", "places")
    versions = [Version.model_validate(version) for version in latest[:MOST_VERSIONS]]
    return SourceDetails(**dict(record), versions=versions).drawn_from(_evidence([record]))


class EventsQuestion(SourceId):
    which: Literal["all", "health", "access"] = "all"
    before: AwareDatetime | None = Field(None, description="To continue a list: its `next_before`.")
    limit: int = Field(50, ge=1, le=500)


class SourceEvents(Output):
    events: list[SourceEvent]
    next_before: datetime | None


@tool(Capability.READ)
def source_events(actor: Actor, arguments: EventsQuestion) -> SourceEvents:
    """List a source's health and access events, newest first. Only staff and its owner see other people's."""
    source = Source.objects.visible_to(actor).filter(pk=arguments.source_id).first()
    if source is None:
        raise NotFound(records.NO_SUCH_SOURCE)
    found = history.events(actor, source, arguments.which, arguments.before, arguments.limit + 1)
    shown = found[: arguments.limit]
    answer = SourceEvents(events=shown, next_before=shown[-1].at if len(found) > len(shown) else None)
    return answer.drawn_from(Evidence({"events": len(shown)}))


class CitationRequest(Input):
    version_id: UUID
    start: Offset = 0
    end: Offset = 0


@tool(Capability.READ)
def source_citation(actor: Actor, arguments: CitationRequest) -> Standing:
    """Cite a passage of a version, and learn whether it has since been replaced, removed or quarantined."""
    version = standing.find(actor, arguments.version_id, even_in_quarantine=True)
    found = standing.of(actor, version, arguments.start, arguments.end)
    return found.drawn_from(Evidence({"state": found.state}, sensitivity=version.source.effective_sensitivity))


class ReadRequest(Input):
    version_id: UUID = Field(description="From a search hit.")
    start: int = Field(0, ge=0, description="The first character to return.")
    length: int = Field(20_000, ge=1, le=LONGEST_READ)


class SourceText(Output):
    source_id: UUID
    external_id: str
    title: str
    text: str
    total_length: int = Field(description="Read on from the citation's `end` until it reaches this.")
    current_version_id: UUID | None
    citation: Citation
    warnings: list[str]


@tool(Capability.READ, listed_for_agents=True)
def source_read(actor: Actor, arguments: ReadRequest) -> SourceText:
    """Read the text of a document version that a search has cited, a part at a time."""
    version = standing.find(actor, arguments.version_id)
    source, state = version.source, standing.state_of(actor, version)
    total = version.length if state in standing.HAS_TEXT else 0
    start = min(arguments.start, total)
    end = min(start + arguments.length, total)
    return SourceText(
        source_id=source.pk,
        external_id=source.external_id,
        title=masking.part_for_reader(actor, source.connector_id, version.pk, version.title),
        text=texts.for_reader(actor, version).part(start, end) if total else "",
        total_length=total,
        current_version_id=None if source.removed_at else source.current_id,
        citation=standing.citation(actor, version, state, start, end),
        warnings=list(filter(None, [standing.notice(version, state), *standing.warnings(version)])),
    ).drawn_from(
        Evidence(
            {"external_id": source.external_id, "start": start, "end": end},
            [version.pk],
            source.effective_sensitivity,
        )
    )


def _watched(actor: Actor, arguments: Paging) -> QuerySet[Source]:
    return listing.narrow(Source.objects.visible_to(actor).filter(listing.WATCHED), connector=arguments.connector)


def _page(actor: Actor, sources: QuerySet[Source], paging: Paging) -> Sources:
    source_ids, next_after = listing.page(sources, paging.after, paging.limit)
    found = records.describe(actor, source_ids)
    return Sources(sources=found, next_after=next_after).drawn_from(_evidence(found))


def _evidence(found: list[SourceRecord]) -> Evidence:
    """A title is content, so it counts toward ceilings. But to see a record is not to rely on a version."""
    levels = [Sensitivity[record.sensitivity.upper()].value for record in found if record.title is not None]
    return Evidence({"sources": len(found)}, sensitivity=max(levels, default=None))
