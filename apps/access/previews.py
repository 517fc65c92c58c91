"""The preview on a grant's admin form and on its delete page."""

from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from apps.access import simulation
from apps.core.actor import STAFF
from apps.core.errors import CortexError, Invalid
from apps.grants.models import Grant
from apps.web import members


@require_POST
def preview(request: HttpRequest, pk: UUID | None = None) -> HttpResponse:
    actor = members.actor_of(request)
    if not actor.has_role(STAFF):
        raise PermissionDenied
    grant = get_object_or_404(Grant.objects.visible_to(actor), pk=pk) if pk else None
    try:
        if grant and "post" in request.POST:  # the delete page's own field
            result = simulation.simulate(actor, grant, deleting=True)
        else:
            form = admin.site.get_model_admin(Grant).get_form(request, grant)(request.POST, instance=grant)
            if not form.is_valid():
                raise Invalid.from_fields({field: list(errors) for field, errors in form.errors.items()})
            result = simulation.simulate(actor, form.instance)
    except CortexError as refusal:
        return render(request, "access/_simulation.html", {"refusal": refusal.detail})
    return render(request, "access/_simulation.html", {"result": result})
