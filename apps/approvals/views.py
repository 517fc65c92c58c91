"""The approvers' queue, and the page of one request."""

from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from apps.approvals import deciding
from apps.approvals.models import Approval
from apps.core.actor import Actor
from apps.core.errors import CortexError
from apps.gate import calling
from apps.identity import audiences
from apps.web import members, navigation
from apps.web.pages import page

PAGE_LENGTH = 50
RELATED = ("requester", "acted_for", "connector", "policy", "call")


@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    actor = members.actor_of(request)
    words = request.GET.get("q", "").strip()
    matching = Q(tool__icontains=words) | Q(requester__name__icontains=words)
    waiting = deciding.awaiting(actor).filter(matching).select_related(*RELATED).order_by("created_at")
    readable = Approval.objects.visible_to(actor).filter(Approval.readable(actor), matching)
    others = readable.exclude(pk__in=deciding.awaiting(actor)).select_related(*RELATED)
    return page(
        request,
        "approvals/queue.html",
        "Approvals",
        words=words,
        waiting=waiting[:PAGE_LENGTH],
        waiting_count=waiting.count(),
        others=others[:20],
    )


@require_safe
def detail(request: HttpRequest, pk: UUID) -> HttpResponse:
    return _show(request, members.enter_workspace_of(request, Approval, pk), pk)


@require_POST
def decide(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, Approval, pk)
    choice = {
        "approval_id": str(pk),
        "decision": request.POST.get("decision"),
        "comment": request.POST.get("comment", ""),
    }
    try:
        calling.call(actor, "approval_decide", choice)
    except CortexError as refusal:
        return _show(request, actor, pk, refusal=refusal.detail)
    return _show(request, actor, pk) if "HX-Request" in request.headers else redirect("approval", pk)


def _show(request: HttpRequest, actor: Actor, pk: UUID, **context: Any) -> HttpResponse:
    visible = Approval.objects.visible_to(actor)
    approval = get_object_or_404(visible.select_related(*RELATED), pk=pk)
    may_read = visible.filter(Approval.readable(actor), pk=pk).exists()
    named = approval.policy.approvers if approval.policy else []
    return page(
        request,
        "approvals/request.html",
        "Approval request",
        approval=approval,
        may_read=may_read,
        may_read_outcome=may_read and approval.call.outcome_is_open_to(actor),
        may_decide=deciding.awaiting(actor).filter(pk=pk).exists(),
        is_own=actor.principal.id in (approval.requester_id, approval.acted_for_id),
        approvers=audiences.spell(named),
        votes=approval.votes.select_related("approver"),
        **context,
    )


urlpatterns = [
    path("approvals/", queue, name="approvals"),
    path("approvals/<uuid:pk>/", detail, name="approval"),
    path("approvals/<uuid:pk>/decide/", decide, name="decide"),
]


navigation.add("Inbox", 10, "Approvals", "approval", "approvals")
