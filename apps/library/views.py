"""The pages on which people upload files and write notes."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from unfold import widgets

from apps.adapters import formats
from apps.connectors.models import Connector
from apps.core.actor import MANAGERS, Actor, Sensitivity
from apps.core.errors import CortexError, Denied, Invalid, NotFound
from apps.identity import audiences
from apps.library import contributing, libraries, originals
from apps.sources.models import SourceVersion
from apps.web import members, navigation
from apps.web.forms import show_refusal
from apps.web.pages import page
from apps.web.problems import json_response, problem_response

PER_PAGE = 50


class NoteForm(forms.Form):
    title = forms.CharField(max_length=200, widget=widgets.UnfoldAdminTextInputWidget)
    text = forms.CharField(
        max_length=contributing.LONGEST_NOTE,
        help_text="In Markdown. Citations name the heading that a passage stands under.",
        widget=widgets.UnfoldAdminTextareaWidget({"rows": 16}),
    )


def in_library(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def find(request: HttpRequest, pk: UUID) -> HttpResponse:
        actor = members.enter_workspace_of(request, Connector, pk)
        library = next((library for library in libraries.open_to(actor) if library.pk == pk), None)
        if library is None:
            raise Http404
        return _or_refusal(view, request, actor, library)

    return find


def _or_refusal(view: Callable[..., HttpResponse], *arguments: Any) -> HttpResponse:
    try:
        return view(*arguments)
    except NotFound:
        raise Http404 from None
    except CortexError as refusal:
        raise PermissionDenied(refusal.detail) from None


@require_http_methods(["GET", "HEAD", "POST"])
def index(request: HttpRequest) -> HttpResponse:
    actor = members.actor_of(request)
    found = libraries.open_to(actor)
    if request.method == "POST" and not found:
        try:
            return redirect("library", libraries.add_first(actor).pk)
        except CortexError as refusal:
            messages.error(request, refusal.detail)
    if len(found) == 1:
        return redirect("library", found[0].pk)
    return page(request, "library/libraries.html", "Libraries", libraries=found, manages=actor.has_role(MANAGERS))


@require_safe
@in_library
def shelf(request: HttpRequest, actor: Actor, library: Connector) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    documents = libraries.documents(actor, library).filter(external_id__icontains=query).order_by("-observed_at", "pk")
    return page(
        request,
        "library/documents.html",
        library.name,
        library=library,
        query=query,
        documents=Paginator(documents, PER_PAGE).get_page(request.GET.get("page")),
        contributes=libraries.may_contribute(actor, library),
        manages=actor.has_role(MANAGERS),
        readers=audiences.spell(library.readers),
        sensitivity=Sensitivity(library.sensitivity).label,
        largest=formats.LARGEST_FILE,
    )


@require_POST
@in_library
def upload(request: HttpRequest, actor: Actor, library: Connector) -> HttpResponse:
    """One file at a time, so that each has its own progress and result."""
    try:
        if (file := request.FILES.get("file")) is None:
            raise Invalid("Choose a file.")
        may_replace = "replace" in request.POST
        return json_response(
            asdict(contributing.upload(actor, library, file.name or "", file.read(), may_replace=may_replace))
        )
    except CortexError as refusal:
        return problem_response(refusal)


@require_POST
@in_library
def remove(request: HttpRequest, actor: Actor, library: Connector) -> HttpResponse:
    name = request.GET.get("path", "")
    contributing.remove(actor, library, name)
    messages.success(request, f"{name} is removed.")
    return redirect("library", library.pk)


@require_http_methods(["GET", "HEAD", "POST"])
@in_library
def note(request: HttpRequest, actor: Actor, library: Connector) -> HttpResponse:
    libraries.check_contributor(actor, library)
    name, seen = request.GET.get("path", ""), request.POST.get("version", "")
    form = NoteForm(request.POST or None)
    if form.is_valid():
        try:
            version = int(seen) if seen.isdecimal() and len(seen) < 10 else None
            stored = contributing.write_note(actor, library, path=name, version=version, **form.cleaned_data)
        except CortexError as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, f"{stored.path} is saved, as version {stored.version}.")
            return redirect("library", library.pk)
    elif name and not form.is_bound:
        source = libraries.document(actor, library, name)
        if source.document_type != contributing.NOTE or source.current is None:
            raise Denied("Only notes are edited here. Upload a new version of a file instead.")
        seen = str(source.current.number)
        if source.quarantined_at and libraries.may_replace(actor, source):
            messages.warning(request, "It is in quarantine, so its text is not shown. What you save replaces it.")
        else:
            _, content = originals.fetch(actor, source.current.pk, even_if_stale=True)  # an edit is what renews it
            form = NoteForm(initial={"title": source.current.title, "text": content.decode()})
    title = f"Edit {name}" if name else "Write a note"
    return page(request, "library/note.html", title, library=library, form=form, version=seen)


@require_safe
def download(request: HttpRequest, pk: UUID) -> HttpResponse:
    return _or_refusal(originals.download, members.enter_workspace_of(request, SourceVersion, pk), pk)


urlpatterns = [
    path("libraries/", index, name="libraries"),
    path("libraries/<uuid:pk>/", shelf, name="library"),
    path("libraries/<uuid:pk>/files/", upload, name="library_upload"),
    path("libraries/<uuid:pk>/remove/", remove, name="library_remove"),
    path("libraries/<uuid:pk>/note/", note, name="library_note"),
    path("libraries/originals/<uuid:pk>/", download, name="library_download"),
]

navigation.add("Knowledge", 15, "Library", "library_books", "libraries")
