"""The queue of calls whose outcome is unknown."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from apps.core.errors import CortexError
from apps.gate import calling, unknowns
from apps.gate.models import Call
from apps.web import members, navigation
from apps.web.pages import page

PAGE_LENGTH = 50


@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    waiting = unknowns.awaiting(members.actor_of(request)).select_related("principal", "approval")
    calls = waiting.order_by("finished_at")[:PAGE_LENGTH]
    return page(request, "gate/outcomes.html", "Unknown outcomes", calls=calls, count=waiting.count())


@require_POST
def resolve(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, Call, pk)
    took_effect = {"yes": True, "no": False}.get(request.POST.get("took_effect", ""))
    finding = {"call_id": str(pk), "took_effect": took_effect, "comment": request.POST.get("comment", "")}
    try:
        calling.call(actor, "call_resolve", finding)
        messages.success(request, f"Recorded: the call {'took effect' if took_effect else 'had no effect'}.")
    except CortexError as refusal:
        messages.error(request, refusal.detail)
    return redirect("outcomes")


urlpatterns = [
    path("outcomes/", queue, name="outcomes"),
    path("outcomes/<uuid:pk>/", resolve, name="resolve_outcome"),
]

navigation.add("Inbox", 12, "Unknown outcomes", "help", "outcomes")
