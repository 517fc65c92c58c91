"""Whether a cited version still holds."""

from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from apps.connectors import health
from apps.core.actor import Actor
from apps.core.errors import NotFound
from apps.core.registry import Output
from apps.sources import cautions, freshness, texts
from apps.sources.citations import Citation, cite
from apps.sources.models import Source, SourceVersion

State = Literal["current", "superseded", "removed", "quarantined", "purged"]
HAS_TEXT = {"current", "superseded"}
LONGEST_PASSAGE = 100_000


class Standing(Output):
    source_id: UUID
    citation: Citation
    state: State
    notice: str | None = Field(description="The state in words, unless it is current.")
    current_version_id: UUID | None
    passage_kept: bool | None = Field(
        default=None, description="If it is superseded: whether the new version has the passage."
    )
    current_citation: Citation | None = Field(default=None, description="The passage in the new version, if it has it.")
    warnings: list[str]


def find(actor: Actor, version_id: UUID, *, even_in_quarantine: bool = False) -> Any:
    """A version that the actor may read, without its text, and with its source's `staleness`."""
    readable = Source.readable(actor, "source__", even_in_quarantine=even_in_quarantine)
    versions = SourceVersion.objects.filter(readable, pk=version_id).defer("text")
    versions = versions.select_related("source__connector", "source__ruling")
    version = versions.annotate(staleness=freshness.staleness("source__")).first()
    if version is None:
        raise NotFound("There is no such version, or you may not read it.")
    if state_of(actor, version) in HAS_TEXT:
        cautions.require_fresh(version.source, version.staleness)
    return version


def state_of(actor: Actor, version: SourceVersion) -> State:
    source = version.source
    drawn_on_quarantine = (
        source.derived_from and not Source.objects.filter(Source.readable(actor), pk=source.pk).exists()
    )
    if source.quarantined_at or drawn_on_quarantine:
        return "quarantined"
    if version.purged_at:
        return "purged"
    if version.removed_at or source.removed_at:
        return "removed"
    return "current" if source.current_id == version.pk else "superseded"


def notice(version: SourceVersion, state: State) -> str | None:
    removed_at = version.removed_at or version.source.removed_at
    removal = f"This source was removed on {removed_at:%Y-%m-%d}" if removed_at else ""
    if state == "purged":
        erasure = f"The text of this version was erased on {version.purged_at:%Y-%m-%d}, at the end of its retention."
        return f"{removal}. {erasure}" if removal else erasure
    return {
        "quarantined": "This source is quarantined, so its text is not shown. Do not rely on what it said.",
        "removed": f"{removal}, so its text is not shown.",
        "superseded": "A newer version of this source exists.",
    }.get(state)


def warnings(version: Any) -> list[str]:
    source = version.source
    found = (
        [] if source.removed_at else [*cautions.warnings(source, version.staleness), health.warning(source.connector)]
    )
    return [warning for warning in found if warning]


def of(actor: Actor, version: SourceVersion, start: int, end: int) -> Standing:
    source, state = version.source, state_of(actor, version)
    start = min(start, version.length)
    end = max(start, min(end, version.length))
    standing = Standing(
        source_id=source.pk,
        citation=citation(actor, version, state, start, end),
        state=state,
        notice=notice(version, state),
        current_version_id=None if source.removed_at or state == "quarantined" else source.current_id,
        warnings=[] if state == "quarantined" else warnings(version),
    )
    if state == "superseded" and source.current_id and 0 < end - start <= LONGEST_PASSAGE:
        current = source.versions.defer("text").get(pk=source.current_id)
        span = texts.for_reader(actor, current).find(texts.for_reader(actor, version).part(start, end))
        standing.passage_kept = span is not None
        standing.current_citation = cite(source, current, *span, actor) if span else None
    return standing


def citation(actor: Actor, version: SourceVersion, state: State, start: int, end: int) -> Citation:
    return cite(version.source, version, start, end, actor if state in HAS_TEXT else None)
