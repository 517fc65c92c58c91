"""The filters and the paging that every list of sources shares."""

from typing import Any
from uuid import UUID

from django.db.models import Case, Q, QuerySet, TextChoices, TextField, Value, When
from django.db.models.functions import Lower
from django.db.models.lookups import Exact, In, IsNull

from apps.connectors.kinds import Permission, SourceKind
from apps.connectors.models import Connector
from apps.core.errors import Invalid
from apps.identity.models import Principal
from apps.sources import freshness
from apps.sources.cautions import OUT_OF_DATE
from apps.sources.models import Source
from apps.sources.models.source import CLOSED

FAILING = Q(problem__gt="") | Q(permission=Permission.DENIED)
WATCHED = Q(removed_at=None, quarantined_at=None, connector__enabled=True) & ~Q(kind=SourceKind.QUERY_RESULT)
"""Those whose health someone should mind."""


class Health(TextChoices):
    HEALTHY = "healthy", "healthy"
    DEGRADED = "degraded", "degraded"
    FAILING = "failing", "failing"
    QUARANTINED = "quarantined", "quarantined"
    REMOVED = "removed", "removed"


def health() -> Case:
    degraded = Q(gaps__gt="") | Q(permission=Permission.PARTIAL) | Q(connector__health=Connector.Health.DOWN)
    return Case(
        When(Q(quarantined_at__isnull=False), Value(Health.QUARANTINED)),
        When(Q(removed_at__isnull=False), Value(Health.REMOVED)),
        When(FAILING, Value(Health.FAILING)),
        When(degraded, Value(Health.DEGRADED)),
        default=Value(Health.HEALTHY),
        output_field=TextField(),
    )


def stale() -> Q:
    return Q(In(freshness.staleness(), sorted(OUT_OF_DATE)))


def ownerless() -> Q:
    """A suspended owner is told nothing. What Cortex generates needs none."""
    owner, suspended = Source.term("owner"), Principal.objects.filter(suspended=True).values("pk")
    generated = Q(kind__in=[SourceKind.ARTIFACT, SourceKind.QUERY_RESULT])
    return (Q(IsNull(owner, True)) | Q(In(owner, suspended))) & ~generated


def troubles() -> dict[str, Q]:
    """Among the `WATCHED`."""
    return {"failing": FAILING, "stale": stale(), "ownerless": ownerless()}


FILTERS = {
    "connector": lambda name: Q(connector__name=name),
    "kind": lambda kind: Q(kind=kind),
    "path": lambda part: Q(external_id__icontains=part),
    "staleness": lambda word: Exact(freshness.staleness(), word),
    "health": lambda word: Exact(health(), word),
    "domain": lambda name: Exact(Lower(Source.term("domain")), Lower(Value(name))),
    "trust": lambda word: Exact(Source.term("trust"), word),
    "closed": lambda wanted: CLOSED & Q(removed_at=None) if wanted else ~CLOSED,
    "ownerless": lambda wanted: ownerless() if wanted else ~ownerless(),
}


def narrow(sources: QuerySet[Source], **wanted: Any) -> QuerySet[Source]:
    return sources.filter(*(FILTERS[name](value) for name, value in wanted.items() if value not in (None, "")))


def page(sources: QuerySet[Source], after: str, limit: int) -> tuple[list[UUID], str | None]:
    """Their ids by connector and path, and the `after` of the next page."""
    if after:
        connector, _, path = after.partition("/")
        try:
            sources = sources.filter(connector_id__gte=UUID(connector))
        except ValueError:
            raise Invalid("after: Give the `next_after` of the page before.") from None
        sources = sources.exclude(connector_id=UUID(connector), external_id__lte=path)
    order = ("connector_id", "external_id")
    rows = list(sources.order_by(*order).values_list("pk", *order)[: limit + 1])
    following = "{1}/{2}".format(*rows[limit - 1]) if len(rows) > limit else None
    return [pk for pk, *_ in rows[:limit]], following
