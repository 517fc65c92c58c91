from datetime import datetime
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from django.db.models import Q
from pydantic import Field, StringConstraints, model_validator

from apps.core.actor import STAFF, Actor, Capability, Sensitivity
from apps.core.errors import Denied, Invalid
from apps.core.registry import Evidence, Input, Output, tool
from apps.provenance import impact, openlineage, prov, quarantine
from apps.sources import reliance
from apps.sources.models import Source


class SourceRequest(Input):
    source_id: UUID


class QuarantineRequest(SourceRequest):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)] = Field(
        description="Staff and the source's owner can read it."
    )
    with_copies: bool = Field(True, description="Also the sources of its connector that have the same text.")


class Quarantined(Output):
    lapsed: int = Field(description="How many waiting calls had relied on it, and will not run.")
    copies: int = Field(description="How many copies of it went into quarantine too.")


@tool(Capability.ADMIN, people_only=True)
def source_quarantine(actor: Actor, arguments: QuarantineRequest) -> Quarantined:
    """Take a source, and what was drawn from it, out of all retrieval, and lapse the calls that rely on it."""
    lapsed, copies = quarantine.impose(actor, arguments.source_id, arguments.reason, with_copies=arguments.with_copies)
    return Quarantined(lapsed=lapsed, copies=copies)


class Released(Output):
    status: Literal["released"] = "released"


@tool(Capability.ADMIN, people_only=True)
def source_release(actor: Actor, arguments: SourceRequest) -> Released:
    """End a source's quarantine. Calls that lapsed stay lapsed."""
    quarantine.release(actor, arguments.source_id)
    return Released()


def _require_one(arguments: Input, *names: str) -> None:
    if sum(getattr(arguments, name) is not None for name in names) != 1:
        raise ValueError(f"Give exactly one of {', '.join(names)}")


class ImpactRequest(Input):
    source_id: UUID | None = Field(None, description="For all of its versions.")
    version_id: UUID | None = None
    kind: str | None = Field(None, max_length=100, description="Only this listing, or `readers`.")
    after: str | None = Field(None, max_length=100, description="To continue one kind: its `next_after`.")
    limit: int = Field(20, ge=1, le=200, description="Of each kind.")

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        _require_one(self, "source_id", "version_id")
        if self.after and not self.kind:
            raise ValueError("`after` continues one listing, so it needs its `kind`")
        return self


class Impact(Output):
    source_id: UUID
    external_id: str
    quarantined_at: datetime | None
    quarantine_reason: str
    readers: list[impact.Reader] = Field(description="Who was given it, or something drawn from it. Latest first.")
    readers_next_after: str | None
    listings: list[impact.Listing]


@tool(Capability.READ)
def source_impact(actor: Actor, arguments: ImpactRequest) -> Impact:
    """List what relied on a source or one of its versions, and who read it. For staff and the source's owner."""
    version_id, kind, after, limit = arguments.version_id, arguments.kind, arguments.after, arguments.limit
    source = quarantine.overseen(actor, Q(versions=version_id) if version_id else Q(pk=arguments.source_id))
    if kind not in (None, "readers", *reliance.KINDS):
        raise Invalid.from_fields({"kind": f"Choose one of: readers, {', '.join(reliance.KINDS)}."})
    if kind == "readers" and after and not (after.isdecimal() and len(after) < 10):
        raise Invalid.from_fields({"after": "Give the `readers_next_after` of an earlier page."})
    own = [version_id] if version_id else list(source.versions.values_list("pk", flat=True))
    subject, skip = reliance.subject(actor.workspace_id, own), int(after or 0) if kind == "readers" else 0
    readers = impact.readers(subject, limit + 1, skip) if kind in (None, "readers") else []
    wanted = [each for name, each in reliance.KINDS.items() if kind in (None, name)]
    return Impact(
        source_id=source.pk,
        external_id=source.external_id,
        quarantined_at=source.quarantined_at,
        quarantine_reason=source.quarantine_reason,
        readers=readers[:limit],
        readers_next_after=str(skip + limit) if len(readers) > limit else None,
        listings=[impact.listing(actor, each, subject, limit, after) for each in wanted],
    ).drawn_from(Evidence({"source_id": source.pk}))


class ExportRequest(Input):
    version_id: UUID | None = None
    call_id: UUID | None = None
    trace_id: str | None = Field(None, pattern=r"^[0-9a-f]{32}$")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        _require_one(self, "version_id", "call_id", "trace_id")
        return self


class Export(Output):
    document: dict[str, Any] = Field(description="W3C PROV-JSON.")
    truncated: bool


@tool(Capability.READ)
def provenance_export(actor: Actor, arguments: ExportRequest) -> Export:
    """Export the provenance of a source version, a call or a trace as W3C PROV-JSON, as far as you may see it."""
    if arguments.version_id:
        found = prov.of_version(actor, arguments.version_id)
    else:
        found = prov.of_calls(actor, Q(**arguments.model_dump(exclude_none=True)))
    exported = Export(document=found.as_json(), truncated=found.truncated)
    return exported.drawn_from(Evidence({"versions": len(found.versions), "truncated": found.truncated}))


class LineageRequest(Input):
    after: int = Field(0, ge=0, lt=2**62, description="To continue: the last answer's `next_after`.")
    limit: int = Field(100, ge=1, le=500, description="Of runs, each of which is two events.")
    ceiling: Literal["public", "internal", "confidential", "restricted"] = Field(
        "internal", description="Nothing above this, or above your clearance, is named."
    )


class LineageEvents(Output):
    events: list[dict[str, Any]] = Field(description="OpenLineage run events.")
    next_after: int
    has_more: bool


@tool(Capability.READ, roles=STAFF)
def lineage_events(actor: Actor, arguments: LineageRequest) -> LineageEvents:
    """Read syncs, queries and runs as OpenLineage events, oldest first, as a lineage destination is sent them."""
    if Source.within_limits(actor):
        raise Denied("Lineage is of the whole workspace, and this run is limited to some connectors or sources.")
    ceiling = min(Sensitivity[arguments.ceiling.upper()], actor.clearance)
    batch = openlineage.read(actor.workspace_id, arguments.after, arguments.limit, ceiling)
    events = [event for _, pair in batch.runs for event in pair]
    answer = LineageEvents(events=events, next_after=batch.position, has_more=batch.has_more)
    return answer.drawn_from(Evidence({"events": len(events)}))
