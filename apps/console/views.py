from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from apps.core.actor import STAFF
from apps.web import members


def home(request: HttpRequest) -> HttpResponse:
    actor = members.find_actor(request)
    return redirect("workspaces" if actor is None else "admin:index" if actor.has_role(STAFF) else "approvals")


urlpatterns = [path("", home, name="home")]
