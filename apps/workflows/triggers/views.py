from uuid import UUID

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from apps.core.actor import STAFF
from apps.core.errors import CortexError, Invalid
from apps.web.pages import page
from apps.web.problems import json_response, problem_response
from apps.workflows.designer import opening
from apps.workflows.triggers import showing, webhooks
from apps.workflows.triggers.models import Trigger


@login_not_required
@csrf_exempt
def hook(request: HttpRequest, hook: str) -> HttpResponse:
    if request.method != "POST":
        return problem_response(Invalid("A webhook takes a signed POST."), 405)
    try:
        return json_response({"run_id": webhooks.receive(hook, request.headers, request.body)}, 202)
    except CortexError as refusal:
        return problem_response(refusal)


@require_GET
def trigger_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, trigger = opening.to_read(request, Trigger, pk)
    context = showing.of_trigger(actor, trigger)
    context |= {"is_staff": actor.has_role(STAFF), "may_switch": trigger.may_be_switched_by(actor)}
    return page(request, "workflows/triggers/trigger.html", f"Trigger {trigger}", **context)


@require_POST
def switch(request: HttpRequest, pk: UUID) -> HttpResponse:
    return opening.switch(request, *opening.to_read(request, Trigger, pk))


urlpatterns = [
    re_path(r"^hooks/(?P<hook>[^/]+)/?$", hook),
    path("triggers/<uuid:pk>/", trigger_page, name="trigger"),
    path("triggers/<uuid:pk>/switch/", switch, name="switch_trigger"),
]
