"""The catalog, for members, and a model's pages, which are outside admin since its owner need not be staff."""

from typing import Any
from uuid import UUID

import yaml
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from apps.core import documents
from apps.core.actor import Actor
from apps.core.errors import Conflict, CortexError
from apps.gate import calling
from apps.identity.models import Group
from apps.ledger.changes import Proposed
from apps.metrics.governance import versions
from apps.metrics.models import ModelVersion, SemanticModel
from apps.metrics.pages import outline
from apps.metrics.pages.places import Place
from apps.web import members, navigation
from apps.web.pages import page

PAGE = 25


@require_safe
def catalog(request: HttpRequest) -> HttpResponse:
    actor, query, chosen = members.actor_of(request), request.GET.get("q", "").strip(), request.GET.get("model")
    arguments = {"query": query, "model": chosen or None, "limit": PAGE, "offset": request.GET.get("offset", 0)}
    context: dict[str, Any] = {"query": query, "chosen": chosen, "kept": SemanticModel.objects.visible_to(actor)}
    try:
        context |= calling.read(actor, "metric_catalog", arguments)
    except CortexError as refusal:
        context["refusal"] = refusal.detail
    return page(request, "metrics/catalog.html", "Metrics", **context)


@require_safe
def model_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, model = _open(request, SemanticModel, pk)
    return page(request, "metrics/model.html", f"Semantic model {model}", **outline.of(actor, model))


def version_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, version = _open(request, ModelVersion, pk)
    model = version.semantic_model
    if request.method == "POST":
        decision = request.POST.get("decision")
        if _call(request, actor, "metric_model_decide", version_id=str(pk), decision=decision):
            messages.success(request, f"You {'approved' if decision == 'approve' else 'discarded'} {version}.")
        return redirect(model)
    context = outline.of(actor, model, version)
    return page(request, "metrics/model.html", f"Semantic model {model}", text=_as_yaml(version), **context)


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    actor, connector = members.actor_of(request), request.POST.get("connector", "")
    if _call(request, actor, "metric_model_start", connector=connector):
        return redirect(SemanticModel.objects.visible_to(actor).get(connector__name=connector))
    return redirect("admin:metrics_semanticmodel_changelist")


def edit_member(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, model, latest = _open_to_edit(request, pk)
    number = latest.number if latest else 0
    # Members are told apart by their place, which means something else in another version.
    if request.GET.get("version", "0") != str(number):
        messages.error(request, f"{model} was changed after you opened that page. Redo your change from here.")
        return redirect(model)
    place = Place(latest.definition if latest else {}, request.GET.dict())
    groups = Group.objects.filter(workspace=actor.workspace_id).values_list("name", flat=True)
    form = place.form(request.POST if request.method == "POST" else None, place.member, place.definition, groups)
    if form.is_valid() or "remove" in request.POST:
        try:
            return _store(
                request, actor, model, place.holding(None if "remove" in request.POST else form.edited()), number
            )
        except CortexError as refusal:
            form.refuse(refusal)
    kind = f"{place.member.get('type', 'simple')} metric" if place.kind == "metric" else place.kind
    title = f"{'Add a' if place.is_new else 'Edit the'} {kind}" + (f" of {place.table}" if place.table else "")
    return page(request, "metrics/member.html", title, model=model, form=form, is_new=place.is_new)


def edit_yaml(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, model, latest = _open_to_edit(request, pk)
    number = latest.number if latest else 0
    context: dict[str, Any] = {"text": request.POST.get("text", _as_yaml(latest)), "number": number}
    if request.method == "POST":
        try:
            if request.POST.get("version") != str(number):
                raise Conflict(
                    f"Someone has saved version {number} meanwhile. Saving again replaces it with this text."
                )
            return _store(request, actor, model, documents.parse_yaml(context["text"]), number)
        except CortexError as refusal:
            context["errors"] = refusal.extra.get("errors") or [{"message": refusal.detail}]
    return page(request, "metrics/yaml.html", f"Edit {model} as YAML", model=model, **context)


def _open(request: HttpRequest, kind: Any, pk: UUID) -> tuple[Actor, Any]:
    actor = members.enter_workspace_of(request, kind, pk)
    return actor, get_object_or_404(kind.objects.visible_to(actor), pk=pk)


def _open_to_edit(request: HttpRequest, pk: UUID) -> tuple[Actor, SemanticModel, ModelVersion | None]:
    actor, model = _open(request, SemanticModel, pk)
    if not versions.may_edit(actor, model):
        raise PermissionDenied("Stewards, admins and its owner edit a model.")
    return actor, model, model.draft or model.approved


def _store(request: HttpRequest, actor: Actor, model: SemanticModel, definition: Any, based_on: int) -> HttpResponse:
    stored = versions.store(actor, model.connector, definition, based_on=based_on)
    if stored.changed and stored.version.state == ModelVersion.State.DRAFT:
        messages.success(request, f"Saved as draft version {stored.version.number}. It counts once it is approved.")
    else:
        messages.info(request, f"That is the same as version {stored.version.number}.")
    return redirect(model)


def _call(request: HttpRequest, actor: Actor, tool: str, /, **arguments: Any) -> bool:
    try:
        calling.call(actor, tool, arguments)
    except CortexError as refusal:
        messages.add_message(
            request, messages.WARNING if isinstance(refusal, Proposed) else messages.ERROR, refusal.detail
        )
        return False
    return True


def _as_yaml(version: ModelVersion | None) -> str:
    definition = version.definition if version else {"tables": [], "metrics": []}
    return yaml.safe_dump(definition, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


urlpatterns = [
    path("metrics/", catalog, name="metric_catalog"),
    path("models/start/", start, name="start_semantic_model"),
    path("models/<uuid:pk>/", model_page, name="semantic_model"),
    path("models/<uuid:pk>/member/", edit_member, name="edit_model_member"),
    path("models/<uuid:pk>/yaml/", edit_yaml, name="edit_model_yaml"),
    path("models/versions/<uuid:pk>/", version_page, name="semantic_model_version"),
]

navigation.add("Data", 5, "Metrics", "functions", "metric_catalog")
