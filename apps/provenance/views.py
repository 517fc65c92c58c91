"""A source's impact, its quarantine, and provenance as a download. Owners use them too, so they are outside admin."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from apps.core.actor import STAFF
from apps.core.errors import CortexError
from apps.gate import calling
from apps.ledger.changes import Proposed
from apps.provenance import dependents, impact, quarantine
from apps.provenance.tools import Impact
from apps.sources import reliance
from apps.sources.models import Source, SourceVersion
from apps.web import members
from apps.web.pages import page
from apps.web.refusals import as_page_errors

MOST_PREVIEWED = 50


@require_safe
def show_impact(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, Source, pk)
    asked: dict[str, Any] = {
        name: value for name in ("version_id", "kind", "after") if (value := request.GET.get(name))
    }
    asked |= {"limit": 50 if "kind" in asked else 10} | ({} if "version_id" in asked else {"source_id": str(pk)})
    with as_page_errors():
        found = Impact.model_validate(calling.read(actor, "source_impact", asked))
        source = quarantine.overseen(actor, Q(pk=pk) & Q(pk=found.source_id))
    return page(
        request,
        "provenance/impact.html",
        "Impact of a source",
        source=source,
        impact=found,
        kind=asked.get("kind"),
        version_id=asked.get("version_id", ""),
        versions=source.versions.only("source", "number", "observed_at")[:100],
        may_act=source.may_be_changed_by(actor),
        is_staff=actor.has_role(STAFF),
    )


@require_http_methods(["GET", "POST"])
def impose(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, refusal = members.enter_workspace_of(request, Source, pk), ""
    with as_page_errors():
        source = quarantine.in_charge_of(actor, pk)
    if source.quarantined_at:
        return redirect(source.impact_path)
    if request.method == "POST":
        try:
            asked = {"reason": request.POST.get("reason", ""), "with_copies": "spare_copies" not in request.POST}
            calling.call(actor, "source_quarantine", {"source_id": str(pk), **asked})
            messages.success(request, "The source is in quarantine.")
            return redirect(source.impact_path)
        except CortexError as error:
            refusal = error.detail
    copies = quarantine.copies_of(source)
    taken = [source.pk, *copies.values_list("pk", flat=True)]
    versions = SourceVersion.objects.filter(source__in=taken).values_list("pk", flat=True)
    subject = reliance.subject(actor.workspace_id, list(versions))
    lapsing = quarantine.would_lapse(actor.workspace_id, taken)
    waiting = replace(dependents.CALLS, title="Calls that will lapse", find=lambda _: lapsing)
    artifacts = replace(dependents.ARTIFACTS, title="Artifacts that go out of use with it")
    previews = [impact.listing(actor, kind, subject, MOST_PREVIEWED) for kind in (waiting, artifacts)]
    named = list(copies.visible_to(actor)[:MOST_PREVIEWED])
    context = {"source": source, "previews": previews, "refusal": refusal}
    context |= {"copies": named, "more_copies": len(taken) - 1 - len(named)}
    return page(request, "provenance/quarantine.html", "Quarantine a source", **context)


@require_POST
def release(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, Source, pk)
    try:
        calling.call(actor, "source_release", {"source_id": str(pk)})
        messages.success(request, "The source is back in use.")
    except Proposed as proposed:
        messages.warning(request, proposed.detail)
    except CortexError as refusal:
        messages.error(request, refusal.detail)
    return redirect("source_impact", pk)


@require_safe
def download(request: HttpRequest) -> HttpResponse:
    with as_page_errors():
        exported = calling.read(members.actor_of(request), "provenance_export", request.GET.dict())
    name = "provenance-truncated.json" if exported["truncated"] else "provenance.json"
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return JsonResponse(exported["document"], headers=headers, json_dumps_params={"indent": 2})


urlpatterns = [
    path("sources/<uuid:pk>/impact/", show_impact, name="source_impact"),
    path("sources/<uuid:pk>/quarantine/", impose, name="source_quarantine"),
    path("sources/<uuid:pk>/release/", release, name="source_release"),
    path("provenance/", download, name="provenance"),
]
