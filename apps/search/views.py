from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from apps.core.errors import CortexError
from apps.gate import calling
from apps.search.tools import SearchResult
from apps.web import members, navigation
from apps.web.pages import page


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    actor, query = members.actor_of(request), request.GET.get("q", "").strip()
    context: dict[str, Any] = {"query": query}
    if query:
        try:
            context["found"] = SearchResult.model_validate(calling.read(actor, "search", {"query": query}))
        except CortexError as refusal:
            context["refusal"] = refusal.detail
    return page(request, "search/search.html", "Search", **context)


urlpatterns = [path("search/", search, name="search")]


navigation.add("Knowledge", 10, "Search", "search", "search")
