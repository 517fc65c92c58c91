"""A request's evidence, as one of its readers may know of it."""

from typing import Any, Literal
from uuid import UUID

import pydantic
from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet

from apps.approvals.models import Approval
from apps.core.actor import Actor
from apps.sources import cautions, freshness, reliance
from apps.sources.citations import Citation, cite
from apps.sources.models import Source, SourceVersion

MOST_INFERRED = 20

State = Literal["current", "stale", "changed", "removed", "quarantined"]


class Exhibit(pydantic.BaseModel):
    version_id: UUID
    named: bool = pydantic.Field(description="The caller named it. Otherwise the caller had been given it lately.")
    state: State
    citation: Citation


class Exhibits(pydantic.BaseModel):
    items: list[Exhibit] = pydantic.Field(description="What is named, then what is no longer current, then the rest.")
    not_listed: int = pydantic.Field(description="How many more of them you may read.")
    has_unreadable: bool

    @property
    def has_changed(self) -> bool:
        return any(item.state != "current" for item in self.items)


def shown_to(actor: Actor, approval: Approval, given: QuerySet[SourceVersion]) -> Exhibits:
    """`given` are the versions that the requester had been given."""
    quarantined = reliance.quarantined_versions(actor.workspace_id)
    may_know = Source.readable(actor, "source__", even_in_quarantine=True)
    named, inferred = SourceVersion.objects.filter(pk__in=approval.evidence), given.exclude(pk__in=approval.evidence)

    def listed(versions: QuerySet[SourceVersion]) -> QuerySet[SourceVersion]:
        rows = versions.filter(may_know).select_related("source__connector", "source__ruling").defer("text")
        flagged = [ExpressionWrapper(Q(pk__in=quarantined), BooleanField()).desc()] if quarantined else []
        rows = rows.annotate(staleness=freshness.staleness("source__"))
        is_stale = ExpressionWrapper(Q(staleness__in=sorted(cautions.OUT_OF_DATE)), BooleanField())
        return rows.order_by(*flagged, "valid_until", is_stale.desc(), "source__external_id", "number")

    first, rest = list(listed(named)), list(listed(inferred)[:MOST_INFERRED])
    readable = inferred.filter(may_know).count() if len(rest) == MOST_INFERRED else len(rest)
    return Exhibits(
        items=[
            Exhibit(
                version_id=version.pk,
                named=version in first,
                state="quarantined" if version.pk in quarantined else state_of(version),
                citation=cite(version.source, version, 0, 0),
            )
            for version in [*first, *rest]
        ],
        not_listed=readable - len(rest),
        has_unreadable=len(first) < len(approval.evidence) or readable < inferred.count(),
    )


def state_of(version: Any) -> State:
    if version.removed_at or version.source.removed_at:
        return "removed"
    return "changed" if version.valid_until else "stale" if version.staleness in cautions.OUT_OF_DATE else "current"
