"""Everything that relied on a source's versions, and who read them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import UUID

import pydantic
from django.conf import settings
from django.db.models import Count, Max, Q
from pydantic import Field

from apps.core.actor import OPERATOR, SYSTEM, Actor
from apps.core.errors import Invalid
from apps.identity.models import Principal
from apps.provenance import dependents
from apps.sources.reliance import Dependent, Kind, Subject


class Item(pydantic.BaseModel):
    id: UUID
    at: datetime
    what: str
    by: str | None
    acted_for: str | None
    status: str
    how: str
    url: str | None = Field(description="Its page, if you may open it.")


class Listing(pydantic.BaseModel):
    kind: str
    title: str
    total: int
    items: list[Item] = Field(description="Newest first.")
    next_after: str | None = Field(description="For the next page, give this as `after`, with this `kind`.")


class Reader(pydantic.BaseModel):
    name: str
    acted_for: str | None
    times: int
    last_at: datetime


def listing(actor: Actor, kind: Kind, subject: Subject, limit: int, after: str | None = None) -> Listing:
    found, time = kind.find(subject), kind.time_field
    rest = found
    if after:
        at, pk = _parse(after)
        rest = found.filter(Q((f"{time}__lt", at)) | Q((time, at), pk__lt=pk))
    rows = list(rest.order_by(f"-{time}", "-pk")[: limit + 1])
    described, has_more = kind.describe(actor, rows[:limit], subject), len(rows) > limit
    last = rows[limit - 1] if has_more else None
    return Listing(
        kind=kind.name,
        title=kind.title,
        total=found.count() if has_more or after else len(rows),
        items=_named(described),
        next_after=last and f"{getattr(last, time).astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}_{last.pk}",
    )


def readers(subject: Subject, limit: int, skip: int = 0) -> list[Reader]:
    """The latest first."""
    by_caller = dependents.readings(subject).values_list("principal_id", "acted_for_id")
    rows = list(by_caller.annotate(times=Count("*"), last=Max("at")).order_by("-last")[skip : skip + limit])
    names = names_of(pk for row in rows for pk in row[:2])
    return [
        Reader(name=names[pk], acted_for=names.get(person), times=times, last_at=at) for pk, person, times, at in rows
    ]


def names_of(principal_ids: Iterable[UUID | None]) -> dict[UUID | None, str]:
    wanted = {pk for pk in principal_ids if pk}
    found = dict(Principal.objects.filter(pk__in=wanted).values_list("pk", "name"))
    found |= {party.id: party.name for party in (SYSTEM, OPERATOR)}
    return {pk: found.get(pk, "someone unknown") for pk in wanted}


def _named(described: list[Dependent]) -> list[Item]:
    names = names_of(pk for each in described for pk in (each.by, each.acted_for))
    return [
        Item(
            id=each.id,
            at=each.at,
            what=each.what,
            by=names.get(each.by),
            acted_for=names.get(each.acted_for),
            status=each.status,
            how=each.how,
            url=f"{settings.CORTEX_BASE_URL}{each.path}" if each.path else None,
        )
        for each in described
    ]


def _parse(after: str) -> tuple[datetime, UUID]:
    at, _, pk = after.partition("_")
    try:
        return datetime.strptime(at, "%Y-%m-%dT%H:%M:%S.%f%z"), UUID(pk)
    except ValueError:
        raise Invalid.from_fields({"after": "Give the `next_after` of an earlier page."}) from None
