from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from apps.connectors.kinds import SourceKind
from apps.core.actor import Actor
from apps.core.errors import CortexError
from apps.gate import calling
from apps.search import ranking, scopes, shelves, snippets
from apps.search.tools import Hit, SearchResult
from apps.sources.models import Source, Staleness, Trust
from apps.web import members, navigation
from apps.web.pages import page

PAGE = 10


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    actor, query = members.actor_of(request), request.GET.get("q", "").strip()
    chosen = {name: value for name in scopes.Filters._fields if (value := request.GET.get(name, "").strip())}
    limit = ranking.DEPTH if "all" in request.GET else PAGE
    context: dict[str, Any] = {"query": query, "filters": _filters(actor, chosen), "is_filtered": bool(chosen)}
    if query:
        arguments = {"query": query, "limit": limit} | {name: [value] for name, value in chosen.items()}
        try:
            found = SearchResult.model_validate(calling.read(actor, "search", arguments))
            context |= {"warnings": _general(found), "results": _results(found.hits, query)}
            context["has_more"] = len(found.hits) == PAGE
        except CortexError as refusal:
            context["refusal"] = refusal.detail
    return page(request, "search/search.html", "Search", **context)


def _filters(actor: Actor, chosen: dict[str, str]) -> list[dict[str, Any]]:
    """Connectors and domains are offered only if the reader has something in them."""
    samples = Source.objects.filter(pk__in=shelves.open_for(scopes.of(actor, scopes.Filters())).samples)
    present = list(samples.values_list("connector__name", Source.term("domain")))
    options = {
        "connectors": ("Connector", sorted({(name, name) for name, _ in present})),
        "kinds": ("Kind", [choice for choice in SourceKind.choices if choice[0] != SourceKind.QUERY_RESULT]),
        "domains": ("Domain", sorted({(domain, domain) for _, domain in present if domain})),
        "trust": ("Trust", Trust.choices),
        "freshness": ("Freshness", Staleness.choices),
    }
    return [
        {"name": name, "label": label, "choices": choices, "chosen": chosen.get(name)}
        for name, (label, choices) in options.items()
        if choices
    ]


def _results(hits: list[Hit], query: str) -> list[dict[str, Any]]:
    related = ["owner", "ruling__owner", "connector__owner"]
    sources = Source.objects.select_related(*related).in_bulk([hit.source_id for hit in hits])
    return [
        {"hit": hit, "snippet": snippets.of(hit.text, query), "owner": sources[hit.source_id].effective("owner")}
        for hit in hits
    ]


def _general(found: SearchResult) -> list[str]:
    """Without those that a hit shows for itself."""
    own = tuple(" ".join(hit.warnings) for hit in found.hits if hit.warnings)
    return [warning for warning in found.warnings if not warning.endswith(own)]


urlpatterns = [path("search/", search, name="search")]


navigation.add("Knowledge", 10, "Search", "search", "search")
