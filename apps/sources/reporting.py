"""The health report, which is kept as an artifact for staff."""

from collections.abc import Iterator
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Count, QuerySet

from apps.core import sql
from apps.core.actor import EVERYONE, STAFF, Actor, Party, Sensitivity, Surface
from apps.identity.models import Principal
from apps.sources import artifacts, listing, watching
from apps.sources.models import Source, SourceVersion

PATH = "reports/source-health.md"
MOST_NAMED = 50


@transaction.atomic
def report(workspace_id: UUID) -> SourceVersion | None:
    """It holds no time, so it gets a new version only when what it says has changed."""
    sql.lock_until_commit(f"health-report:{workspace_id}")
    sources = Source.objects.filter(listing.WATCHED, workspace=workspace_id)
    lines = [
        line
        for name, trouble in listing.troubles().items()
        for line in _part(workspace_id, name, sources.filter(trouble))
    ]
    if not lines and not _kept(workspace_id).exists():
        return None
    page = f"Staff see every source by name at {settings.CORTEX_BASE_URL}{watching.PAGE}"
    text = "\n".join(["# Source health", *(lines or ["", "No source is failing, stale or ownerless."]), "", page])
    staff = Principal.objects.filter(workspace=workspace_id, roles__overlap=sorted(STAFF))
    readers = [member.key for member in staff]
    return artifacts.keep(Actor.system(workspace_id), PATH, "Source health", text, "report", readers=readers)


def shut_out(principal: Principal) -> None:
    """For someone who is not staff, or no longer."""
    sql.lock_until_commit(f"health-report:{principal.workspace_id}")
    kept = _kept(principal.workspace_id).filter(readers__contains=[principal.key])
    for readers in kept.values_list("readers", flat=True):
        kept.update(readers=[key for key in readers if key != principal.key])


def _kept(workspace_id: UUID) -> QuerySet[Source]:
    return Source.objects.filter(connector__workspace=workspace_id, connector__type=artifacts.TYPE, external_id=PATH)


def _part(workspace_id: UUID, trouble: str, sources: QuerySet[Source]) -> Iterator[str]:
    """The staff's agents can read the report but not every record, so it names only what any member may see."""
    anyone = Party(UUID(int=0), EVERYONE, keys=frozenset({EVERYONE}), clearance=Sensitivity.INTERNAL)
    is_open = Source.readable(Actor(workspace_id=workspace_id, principal=anyone, via=Surface.WORKER))
    counts = dict(sources.order_by("connector__name").values_list("connector__name").annotate(Count("pk")))
    if counts:
        yield from ("", f"## {trouble.capitalize()}: {sum(counts.values()):,}", "")
    for connector, count in counts.items():
        named = sources.filter(is_open, connector__name=connector).values_list("external_id", flat=True)[:MOST_NAMED]
        yield from (f"- {connector}: {' '.join(path.split())}" for path in named)
        if count > len(named):
            yield f"- {connector}: {count - len(named):,} not named here"
