"""The pages of suggested duplicates, merging, splitting and undoing."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from apps.core.actor import MANAGERS
from apps.graph.correction.duplicates import Duplicates
from apps.graph.correction.merging import Corrections
from apps.graph.correction.splitting import Parts
from apps.graph.pages.asking import PAGE, offset_of, paging, read, showing_refusals, write
from apps.graph.retrieval.results import Detail, Entities
from apps.graph.vocabulary import EntityType
from apps.web import members
from apps.web.pages import page

PARTS_PAGE = 100
FACTS_COMPARED = 12

form_page = require_http_methods(["GET", "HEAD", "POST"])


@form_page
@showing_refusals
def duplicates(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        pair = {name: request.POST.get(name) for name in ("entity_id", "other_id")}
        write(request, "graph_dismiss_duplicate", "They will not be suggested again.", **pair)
        return redirect(request.get_full_path())
    kind = request.GET.get("type", "")
    found = read(request, "graph_duplicates", Duplicates, types=[kind], offset=offset_of(request), limit=PAGE)
    context = {"found": found, "kind": kind, "types": EntityType.values, "pages": paging(request, found.total)}
    return page(request, "graph/duplicates.html", "Duplicates", manages=_manages(request), **context)


@form_page
@showing_refusals
def merge(request: HttpRequest, entity_id: str) -> HttpResponse:
    other_id, query = request.GET.get("with"), request.GET.get("q", "").strip()
    if request.method == "POST":
        gone, kept = (other_id, entity_id) if request.POST.get("keep") == "this" else (entity_id, other_id)
        made = write(request, "graph_merge", "Merged. You can undo it under Corrections.", entity_id=gone, into_id=kept)
        return redirect("graph_entity", made["entity"]["id"]) if made else redirect(request.get_full_path())
    sides = [
        read(request, "graph_entity", Detail, entity_id=one, max_relationships=FACTS_COMPARED)
        for one in filter(None, (entity_id, other_id))
    ]
    own, matches = sides[0].entity, []
    if not other_id:
        found = read(request, "graph_search", Entities, query=query, types=[] if query else [own.type.value])
        matches = [node for node in found.entities if node.id != own.id]
    context = {"own": own, "sides": sides, "matches": matches, "query": query, "manages": _manages(request)}
    return page(request, "graph/merge.html", "Merge entities", **context)


@form_page
@showing_refusals
def split(request: HttpRequest, entity_id: str) -> HttpResponse:
    chosen = request.POST.getlist("source_ids")
    success = "This is the new entity. You can undo the split under Corrections."
    if chosen and (made := write(request, "graph_split", success, entity_id=entity_id, source_ids=chosen)):
        return redirect("graph_entity", made["entity"]["id"])
    asked = {"entity_id": entity_id, "offset": offset_of(request), "limit": PARTS_PAGE}
    found = read(request, "graph_entity_sources", Parts, **asked)
    context = {"found": found, "chosen": chosen, "pages": paging(request, found.total, PARTS_PAGE)}
    return page(request, "graph/split.html", "Split an entity", manages=_manages(request), **context)


@form_page
@showing_refusals
def corrections(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        undone = write(request, "graph_undo", "Undone.", correction_id=request.POST.get("correction_id"))
        return redirect("graph_corrections" if undone else request.get_full_path())
    asked = {"entity_id": request.GET.get("entity"), "offset": offset_of(request), "limit": PAGE}
    found = read(request, "graph_corrections", Corrections, **asked)
    context = {"found": found, "pages": paging(request, found.total), "manages": _manages(request)}
    return page(request, "graph/corrections.html", "Corrections", **context)


@require_POST
@showing_refusals
def classify(request: HttpRequest, entity_id: str) -> HttpResponse:
    level = request.POST.get("sensitivity")
    write(request, "graph_classify", "Its sensitivity is set.", entity_id=entity_id, sensitivity=level)
    return redirect("graph_entity", entity_id)


def _manages(request: HttpRequest) -> bool:
    return members.actor_of(request).has_role(MANAGERS)
