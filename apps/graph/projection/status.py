"""How far Neo4j is behind. It is read from PostgreSQL alone, so it answers during an outage too."""

from datetime import datetime, timedelta
from typing import Any, Literal
from uuid import UUID

from django.db.models import Count, Min, OuterRef, QuerySet
from django.utils import timezone
from pydantic import Field

from apps.core.registry import Output
from apps.graph.projection import admission
from apps.graph.projection.models import AdmittedSource, Operation, Projection
from apps.identity.models import Group
from apps.sources.models import Source

TOLERATED = timedelta(minutes=5)
State = Literal["off", "building", "behind", "current", "failing", "stalled"]


class Lag(Output):
    state: State
    summary: str
    pending: int = Field(default=0, description="Operations in the log.")
    lag_seconds: int = Field(default=0, description="The age of the oldest of them.")
    applied_at: datetime | None = None


class Status(Lag):
    ceiling: str | None = None
    groups: list[str] = Field(default=[], description="What these may read is projected, besides what everyone may.")
    sources: int = Field(default=0, description="In use in the workspace.")
    projected_sources: int = 0
    masked_connectors: list[str] = Field(default=[], description="Left out, because a grant masks fields in them.")


def with_lag() -> QuerySet[Projection]:
    log = Operation.objects.filter(projection=OuterRef("pk")).values("projection")
    return Projection.objects.annotate(
        pending=log.annotate(found=Count("*")).values("found"),
        oldest=log.annotate(found=Min("logged_at")).values("found"),
    )


def lag_of(projection: Any) -> Lag:
    """Takes a row of `with_lag`."""
    now, pending = timezone.now(), projection.pending or 0
    seconds = max(0, int((now - (projection.oldest or now)).total_seconds()))
    age = f"{seconds} s" if seconds < 120 else f"{seconds // 60:,} min"
    waiting = f" {pending:,} {'change has' if pending == 1 else 'changes have'} waited up to {age}." if pending else ""
    state: State
    if now - projection.checked_at > TOLERATED:
        state, summary = "stalled", "No worker is updating Neo4j."
    elif projection.problem:
        state, summary = "failing", projection.problem
    elif projection.is_building:
        state, summary = "building", "Neo4j is being filled."
    else:
        state, summary = ("behind", "Neo4j is catching up.") if pending else ("current", "Neo4j is up to date.")
    return Lag(
        state=state, summary=summary + waiting, pending=pending, lag_seconds=seconds, applied_at=projection.applied_at
    )


def needs_attention(lag: Lag) -> bool:
    return lag.state in ("failing", "stalled") or lag.lag_seconds > TOLERATED.total_seconds()


def of(workspace_id: UUID) -> Status:
    if not (projection := with_lag().filter(pk=workspace_id).first()):
        return Status(state="off", summary="This workspace is not projected to Neo4j.")
    groups = Group.objects.filter(workspace=workspace_id, name__in=projection.terms["groups"])
    return Status(
        **dict(lag_of(projection)),
        ceiling=projection.terms["ceiling"],
        groups=[group.name for group in groups],
        sources=Source.objects.filter(workspace=workspace_id, profile__isnull=False).count(),
        projected_sources=AdmittedSource.objects.filter(projection=projection).count(),
        masked_connectors=[connector.name for connector in admission.masked_connectors(workspace_id)],
    )
