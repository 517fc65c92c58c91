"""Pages outside admin, drawn in admin's frame."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def page(request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
    """For an htmx request, only the template's live part, which is the file of the same name after a `_`."""
    if "HX-Request" in request.headers:
        folder, _, name = template.rpartition("/")
        response = render(request, f"{folder}/_{name}", context)
    else:
        frame = admin.site.each_context(request)
        response = render(request, template, frame | {"title": title} | context)
    response["Cache-Control"] = "no-store"
    return response
