"""Pages for members: a connector's owner reviews its tools, and each person links their own accounts."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.http import require_POST

from apps.connectors import linking, review
from apps.connectors.models import Connector, LinkedAccount, ToolBinding
from apps.connectors.review import Choice, Preset, Review
from apps.core.actor import STAFF
from apps.core.errors import CortexError
from apps.ledger.changes import Proposed
from apps.web import members, navigation
from apps.web.pages import page

TOOLS_ON_A_PAGE = 200


def review_tools(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, Connector, pk)
    connector = get_object_or_404(Connector.objects.visible_to(actor), pk=pk)
    reviewing, tools = Review(actor, connector), list(connector.tools.all())
    if request.method == "POST":
        try:
            settled = reviewing.settle(_choices(request, tools))
            messages.success(request, f"{len(settled)} tool{pluralize(settled)} reviewed.")
        except Proposed as waiting:
            messages.warning(request, waiting.detail)
        except CortexError as refusal:
            messages.error(request, refusal.detail)
        return redirect(request.get_full_path())
    query = request.GET.get("q", "").strip()
    found = [tool for tool in tools if query.lower() in tool.upstream_name.lower()]
    shown = Paginator(sorted(found, key=lambda tool: not tool.awaits_review), TOOLS_ON_A_PAGE)
    listing = shown.get_page(request.GET.get("page"))
    return page(
        request,
        "connectors/review.html",
        f"Review the tools of {connector}",
        connector=connector,
        listing=listing,
        rows=[_row(reviewing, tool) for tool in listing],
        query=query,
        presets=[Preset.READ, Preset.BLOCK] if connector.kind.own_tools else list(Preset),
        may_review=connector.is_kept_by(actor),
        is_staff=actor.has_role(STAFF),
    )


def _row(reviewing: Review, tool: ToolBinding) -> dict[str, Any]:
    return {
        "tool": tool,
        "preset": reviewing.preset_of(tool),
        "policy": reviewing.policy_of(tool),
        "claims": review.claims(tool),
        "suggestion": review.suggestion(tool),
        "difference": review.difference(tool),
    }


def _choices(request: HttpRequest, tools: list[ToolBinding]) -> dict[str, Choice]:
    """A choice comes as PRESET:VERSION. The one that was already in force has no version, and changes nothing."""
    choices = {}
    for tool in tools:
        preset, _, version = request.POST.get(str(tool.pk), "").partition(":")
        if preset in Preset.values and version.isdecimal() and len(version) < 10:
            choices[tool.upstream_name] = Choice(preset, int(version))
    return choices


def accounts(request: HttpRequest) -> HttpResponse:
    actor = members.actor_of(request)
    own = LinkedAccount.objects.visible_to(actor).filter(person=actor.principal.id).select_related("connector")
    linked = {account.connector: account for account in own}
    connectors = sorted({*linking.open_to(actor), *linked}, key=str)
    return page(
        request,
        "connectors/accounts.html",
        "Linked accounts",
        rows=[(connector, linked.get(connector)) for connector in connectors],
        owned=Connector.objects.visible_to(actor).filter(owner=actor.principal.id),
    )


@require_POST
def begin_link(request: HttpRequest, pk: UUID) -> HttpResponse:
    handshake, url = linking.begin(get_object_or_404(linking.open_to(members.actor_of(request)), pk=pk))
    request.session[f"link:{pk}"] = asdict(handshake)
    return redirect(url)


def finish_link(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.enter_workspace_of(request, Connector, pk)
    connector = get_object_or_404(linking.open_to(actor), pk=pk)
    kept = request.session.pop(f"link:{pk}", None)
    try:
        handshake = linking.Handshake(**kept) if kept else None
        linking.finish(actor, connector, handshake, request.GET.get("state", ""), request.GET.get("code", ""))
        messages.success(request, f"Your account at {connector} is linked.")
    except CortexError as refusal:
        messages.error(request, refusal.detail)
    return redirect("accounts")


@require_POST
def unlink(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.actor_of(request)
    account = get_object_or_404(LinkedAccount.objects.visible_to(actor), connector=pk, person=actor.principal.id)
    account.unlink(actor)
    messages.success(request, f"Your account at {account.connector} is unlinked.")
    return redirect("accounts")


urlpatterns = [
    path("connectors/<uuid:pk>/review/", review_tools, name="review_tools"),
    path("accounts/", accounts, name="accounts"),
    path("accounts/<uuid:pk>/link/", begin_link, name="begin_link"),
    path("accounts/<uuid:pk>/callback/", finish_link, name="finish_link"),
    path("accounts/<uuid:pk>/unlink/", unlink, name="unlink"),
]

navigation.add("You", 15, "Linked accounts", "link", "accounts")
