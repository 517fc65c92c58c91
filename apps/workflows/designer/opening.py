"""How the workflows' pages find their record, switch it, and tell of a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from apps.core.actor import Actor
from apps.core.errors import CortexError
from apps.ledger import changes
from apps.web import members
from apps.workflows.definitions import publishing
from apps.workflows.models import Workflow


def to_read(request: HttpRequest, model: Any, pk: UUID) -> tuple[Actor, Any]:
    actor = members.enter_workspace_of(request, model, pk)
    return actor, get_object_or_404(model.objects.visible_to(actor), pk=pk)


def to_edit(request: HttpRequest, pk: UUID) -> tuple[Actor, Workflow]:
    actor, workflow = to_read(request, Workflow, pk)
    if not publishing.may_edit(actor, workflow):
        raise PermissionDenied("Admins, stewards and its owner change a workflow.")
    return actor, workflow


def based_on(request: HttpRequest) -> int:
    """The workflow's `version` when the form was drawn. Without it, none that a workflow can have."""
    given = request.POST.get("based_on", "")
    return int(given) if given.isdecimal() and len(given) < 10 else 0


def switch(request: HttpRequest, actor: Actor, record: Any) -> HttpResponse:
    record.enabled = request.POST.get("to") == "on"
    with telling_refusals(request):
        changes.save(actor, record)
        messages.success(request, f"{record} is switched {'on' if record.enabled else 'off'}.")
    return redirect(record)


@contextmanager
def telling_refusals(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except CortexError as refusal:
        messages.error(request, refusal.detail)
