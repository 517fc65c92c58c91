"""The page that a citation opens, a source's record for those who are not staff, and the health of sources."""

from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from apps.core.actor import STAFF, Actor
from apps.core.errors import CortexError, NotFound
from apps.gate import calling
from apps.sources import panels, records, standing, texts
from apps.sources.models import Source, SourceVersion
from apps.sources.tools import LONGEST_READ, HealthAnswer, SourceDetails, SourceEvents, SourceText
from apps.web import members, navigation
from apps.web.pages import page
from apps.web.refusals import as_page_errors

PAGE_LENGTH = 20_000
LEAD_IN = 2_000


@require_safe
def version(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, SourceVersion, pk)
    start, end = _offset(request, "start") or 0, _offset(request, "end") or 0
    first = _offset(request, "from")
    if first is None:
        first = start if end <= start else 0 if end <= PAGE_LENGTH else max(0, start - LEAD_IN)
    length = min(max(PAGE_LENGTH, end - first if first <= start < first + PAGE_LENGTH else 0), LONGEST_READ)
    shown = None
    try:
        with as_page_errors():
            try:
                read = calling.read(actor, "source_read", {"version_id": str(pk), "start": first, "length": length})
                shown = SourceText.model_validate(read)
            except NotFound:  # its readers may still learn that it is quarantined
                calling.read(actor, "source_citation", {"version_id": str(pk)})
            cited = standing.find(actor, pk, even_in_quarantine=True)
    except CortexError as refusal:
        response = page(request, "sources/refused.html", "This source cannot be shown", refusal=refusal.detail)
        response.status_code = refusal.status
        return response
    context = panels.draw(request, actor, cited.source, cited) | {
        "version": cited,
        "standing": standing.of(actor, cited, start, end),
        "record": next(iter(records.describe(actor, [cited.source_id])), None),
    }
    if shown and shown.total_length:
        context |= _sheet(actor, cited, shown, start, end)
    return page(request, "sources/version.html", shown.title if shown else cited.source.external_id, **context)


def _sheet(actor: Actor, cited: SourceVersion, shown: SourceText, start: int, end: int) -> dict[str, Any]:
    """The part that was read, cut at the passage, with links to the parts around it."""
    first, last, text = shown.citation.start, shown.citation.end, texts.for_reader(actor, cited)
    begins, ends = (max(0, text.shown_at(offset) - text.shown_at(first)) for offset in (start, max(start, end)))

    def link(offset: int) -> str:
        return f"?{urlencode({'start': start, 'end': end, 'from': offset})}"

    return {
        "before": shown.text[:begins],
        "passage": shown.text[begins:ends],
        "after": shown.text[ends:],
        "has_text": True,
        "earlier": link(max(0, first - PAGE_LENGTH)) if first else None,
        "later": link(last) if last < shown.total_length else None,
        "extent": f"Characters {first + 1:,} to {last:,} of {shown.total_length:,}",
    }


@require_safe
def source(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, which = members.enter_workspace_of(request, Source, pk), {"source_id": str(pk)}
    with as_page_errors():
        record = SourceDetails.model_validate(calling.read(actor, "source_get", which))
        events = SourceEvents.model_validate(calling.read(actor, "source_events", which | {"limit": 20})).events
    context = {"record": record, "versions": record.versions, "events": events, "is_staff": actor.has_role(STAFF)}
    context |= panels.draw(request, actor, Source.objects.select_related("connector", "ruling").get(pk=pk))
    return page(request, "sources/source.html", record.external_id, **context)


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    actor = members.actor_of(request)
    asked = {"trouble": request.GET.get("trouble", "failing"), "after": request.GET.get("after", "")}
    with as_page_errors():
        found = HealthAnswer.model_validate(calling.read(actor, "source_health", asked))
        if "trouble" not in request.GET and not found.failing and (found.stale or found.ownerless):
            asked["trouble"] = "stale" if found.stale else "ownerless"
            found = HealthAnswer.model_validate(calling.read(actor, "source_health", asked))
    counts = {trouble: getattr(found, trouble) for trouble in ("failing", "stale", "ownerless")}
    return page(request, "sources/health.html", "Source health", found=found, counts=counts, trouble=asked["trouble"])


def _offset(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 12 else None


urlpatterns = [
    path("sources/versions/<uuid:pk>/", version, name="source_version"),
    path("sources/health/", health, name="source_health"),
    path("sources/<uuid:pk>/", source, name="source"),
]

navigation.add("Knowledge", 26, "Source health", "health_metrics", "source_health")
