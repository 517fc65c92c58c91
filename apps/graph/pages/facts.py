"""An entity, one fact, what one source says, and the queue of candidates."""

from collections import defaultdict
from typing import get_args
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from apps.core.actor import MANAGERS, STAFF, Sensitivity
from apps.graph.correction.deciding import Queue, Shelf
from apps.graph.correction.sayings import Sayings
from apps.graph.pages.asking import PAGE, offset_of, paging, read, showing_refusals, write
from apps.graph.retrieval.results import Detail, Fact, Facts
from apps.sources.models import Source
from apps.web import members
from apps.web.pages import page

IN_PANEL, ON_PAGE, MOST = 30, 150, 2000
SAYINGS_PAGE = 100
VERDICTS = {
    "confirm": "Confirmed. It is served as fact.",
    "reject": "Rejected. It is not served, even if its source says it again. It is listed under Facts to confirm.",
}


@require_safe
@showing_refusals
def entity(request: HttpRequest, entity_id: str) -> HttpResponse:
    """For the explorer's script, only the panel."""
    actor = members.actor_of(request)
    size = IN_PANEL if "HX-Request" in request.headers else MOST if "all" in request.GET else ON_PAGE
    budget = {"max_nodes": MOST, "max_relationships": size, "max_sources": 2 * MOST}
    detail = read(request, "graph_entity", Detail, entity_id=entity_id, **budget)
    return page(
        request,
        "graph/entity.html",
        detail.entity.type.label.capitalize(),
        detail=detail,
        groups=_grouped(detail),
        is_staff=actor.has_role(STAFF),
        manages=actor.has_role(MANAGERS),
        levels=Sensitivity.labels[: actor.clearance + 1],
    )


@require_safe
@showing_refusals
def fact(request: HttpRequest, fact_id: str) -> HttpResponse:
    return page(request, "graph/fact.html", "Fact", facts=read(request, "graph_fact", Facts, fact_id=fact_id).facts)


@require_safe
@showing_refusals
def source(request: HttpRequest, pk: UUID) -> HttpResponse:
    members.enter_workspace_of(request, Source, pk)
    said = read(request, "graph_source", Sayings, source_id=str(pk), offset=offset_of(request), limit=SAYINGS_PAGE)
    pages = paging(request, said.total, SAYINGS_PAGE)
    return page(request, "graph/source.html", "What a source says", said=said, pages=pages)


@require_safe
@showing_refusals
def queue(request: HttpRequest) -> HttpResponse:
    asked = {"status": request.GET.get("status", "waiting"), "query": request.GET.get("q", "").strip()}
    found = read(request, "graph_queue", Queue, **asked, offset=offset_of(request), limit=PAGE)
    context = {"found": found, "shelves": get_args(Shelf), "pages": paging(request, found.total), **asked}
    return page(request, "graph/queue.html", "Facts to confirm", **context)


@require_POST
def decide(request: HttpRequest) -> HttpResponse:
    decision, back = request.POST.get("decision", ""), request.POST.get("back", "")
    assertion_id = request.POST.get("assertion_id")
    write(request, "graph_decide", VERDICTS.get(decision, ""), assertion_id=assertion_id, decision=decision)
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "graph_queue")


def _grouped(detail: Detail) -> list[tuple[bool, str, list[Fact]]]:
    """By whether the entity is the object, and by predicate."""
    groups = defaultdict(list)
    for one in sorted(detail.facts, key=lambda one: (one.subject.name, one.object.name if one.object else one.value)):
        groups[one.subject.id != detail.entity.id, one.predicate].append(one)
    return [(*key, facts) for key, facts in sorted(groups.items(), key=lambda group: (group[0][0], len(group[1])))]
