"""The pages on which a person puts a question: by choosing metrics, or in their own SQL."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods, require_POST

from apps.core.actor import Actor
from apps.core.errors import CortexError
from apps.gate import calling
from apps.gate.attempts import Held
from apps.ledger import changes
from apps.metrics.governance import serving
from apps.queries import choosing, previews, showing
from apps.queries.errands import may_write_sql
from apps.queries.models import QueryRun, SavedQuery
from apps.queries.shapes import Preview, QueryResult
from apps.web import members
from apps.web.pages import page


@require_http_methods(["GET", "POST"])
def explore(request: HttpRequest) -> HttpResponse:
    actor, form = members.actor_of(request), request.POST or request.GET
    models = serving.approved_for(actor)
    saved = _find(SavedQuery.objects.visible_to(actor), form.get("saved"))
    query, name = choosing.query_from(form), form.get("model")
    if request.method == "GET" and saved:
        query, name = saved.query, saved.connector.semantic_model.name
    elif run := _earlier_run(request, actor):
        query, name = run.request, run.connector.semantic_model.name
    context: dict[str, Any] = {
        "models": models,
        "saved": saved,
        "is_own": saved and saved.owner_id == actor.principal.id,
    }
    context["saved_queries"] = SavedQuery.objects.visible_to(actor).select_related("owner")[:100]
    if models:
        model = _chosen(models, name)
        context |= {
            "model": model,
            "may_write_sql": may_write_sql(actor, model.connector),
            **choosing.offer(model, query),
        }
        if request.POST.get("action") == "save":
            try:
                return _leave(request, _save(request, actor, model, query, saved if context["is_own"] else None))
            except CortexError as refusal:
                context["refusal"] = refusal.detail
        elif query.get("metrics"):
            outcome = _ask(request, actor, "metric", query | {"model": model.model.name})
            if isinstance(outcome, Held):
                return _leave(request, f"/queries/{outcome.call_id}/")
            context |= outcome
    return page(request, "queries/explore.html", "Explore", **context)


@require_http_methods(["GET", "POST"])
def own_sql(request: HttpRequest) -> HttpResponse:
    actor, form = members.actor_of(request), request.POST or request.GET
    models = [model for model in serving.approved_for(actor) if may_write_sql(actor, model.connector)]
    text, name = request.POST.get("sql", ""), form.get("model")
    if run := _earlier_run(request, actor):
        text, name = run.request.get("sql", ""), run.connector.semantic_model.name
    context: dict[str, Any] = {"models": models, "sql": text, "model": models and _chosen(models, name)}
    if models and text.strip():
        outcome = _ask(request, actor, "sql", {"model": context["model"].model.name, "sql": text})
        if isinstance(outcome, Held):
            return _leave(request, f"/queries/{outcome.call_id}/")
        context |= outcome
    return page(request, "queries/sql.html", "Your own SQL", **context)


@require_POST
def delete_saved(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = members.actor_of(request)
    try:
        changes.delete(actor, get_object_or_404(SavedQuery.objects.visible_to(actor), pk=pk))
        messages.success(request, "The saved query is deleted.")
    except CortexError as refusal:
        messages.error(request, refusal.detail)
    return redirect("explore")


def _ask(request: HttpRequest, actor: Actor, kind: str, arguments: dict[str, Any]) -> dict[str, Any] | Held:
    """Only the button runs a query. Anything else previews it."""
    try:
        choosing.refuse_ambiguous(arguments)
        if request.POST.get("action") != "run":
            preview = Preview.model_validate(calling.read(actor, f"{kind}_plan", arguments))
            return {"preview": preview, "facts": previews.in_words(preview)}
        outcome = calling.call(actor, f"{kind}_query", arguments)
    except CortexError as refusal:
        return {"refusal": refusal.detail}
    return outcome if isinstance(outcome, Held) else showing.context(QueryResult.model_validate(outcome.result))


def _save(
    request: HttpRequest, actor: Actor, model: serving.Approved, query: dict[str, Any], opened: SavedQuery | None
) -> str:
    """Under the title that it was opened with, it replaces that query."""
    choosing.refuse_ambiguous(query)
    title = request.POST.get("title", "").strip()
    saved = opened if opened and opened.title == title else SavedQuery(title=title, connector=model.connector)
    saved.query, saved.shared = query, "shared" in request.POST
    changes.save(actor, saved)
    messages.success(request, f"Saved as {title}.")
    return saved.get_absolute_url()


def _chosen(models: list[serving.Approved], name: str | None) -> serving.Approved:
    try:
        return serving.named(models, name) if name else models[0]
    except CortexError:
        raise Http404 from None


def _earlier_run(request: HttpRequest, actor: Actor) -> QueryRun | None:
    return _find(QueryRun.objects.visible_to(actor).filter(QueryRun.readable(actor)), request.GET.get("run"))


def _find(rows: Any, pk: str | None) -> Any:
    try:
        return get_object_or_404(rows, pk=UUID(pk)) if pk else None
    except ValueError:
        raise Http404 from None


def _leave(request: HttpRequest, address: str) -> HttpResponse:
    return HttpResponse(headers={"HX-Redirect": address}) if "HX-Request" in request.headers else redirect(address)
