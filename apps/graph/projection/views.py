from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from apps.gate import calling
from apps.graph.projection.status import Status
from apps.web import members, navigation
from apps.web.pages import page
from apps.web.refusals import as_page_errors

TONES = {"off": "plain", "current": "good", "building": "wait", "behind": "wait", "failing": "bad", "stalled": "bad"}


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    with as_page_errors():
        found = Status.model_validate(calling.read(members.actor_of(request), "graph_projection", {}))
    return page(request, "graph/projection.html", "Neo4j", found=found, tone=TONES[found.state])


urlpatterns = [path("graph/neo4j/", show, name="graph_projection")]

navigation.add("Knowledge", 59, "Neo4j", "sync_alt", "graph_projection", for_staff=True)
