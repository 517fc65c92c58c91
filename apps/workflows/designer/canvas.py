"""The designer's page. Its one form is checked as it is typed, and saved by any button or move to another part."""

import inspect
from collections import Counter
from typing import Any
from uuid import UUID

from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse

from apps.core.actor import Actor
from apps.core.errors import CortexError, TooLarge
from apps.web.pages import page
from apps.web.refusals import as_page_errors
from apps.workflows.definitions import publishing, validation
from apps.workflows.designer import opening, rewiring
from apps.workflows.designer.differences import is_same
from apps.workflows.designer.editing import FormEdit, TextEdit
from apps.workflows.designer.offers import Offers
from apps.workflows.designer.parts import SECTIONS, SETTINGS, YAML, NodePart, Part, address_of
from apps.workflows.designer.rewiring import Draft
from apps.workflows.drawing.outline import edge_fields, kind_of, nodes_of
from apps.workflows.drawing.picture import Note
from apps.workflows.drawing.workflow import draw
from apps.workflows.format.nodes import NODE_TYPES
from apps.workflows.models import Workflow

MOST_PROBLEMS = 100

Edit = FormEdit | TextEdit


def design(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, workflow = opening.to_edit(request, pk)
    if request.GET.get("part") == "review":
        address = reverse("workflow_draft", args=[pk])
        return HttpResponse(headers={"HX-Redirect": address}) if "HX-Request" in request.headers else redirect(address)

    draft, action, refusal = publishing.working_copy(workflow), request.POST.get("action", "save"), ""
    edit: Edit
    try:
        with as_page_errors():
            edit = _begin(request, actor, workflow, draft)
    except TooLarge as error:
        edit, refusal = TextEdit.begin(workflow.name, draft, {}), error.detail

    if request.POST and not refusal:
        try:
            if action in ("save", "add", "delete"):
                return redirect(request.path + _save(actor, workflow, edit, request.POST))
            draft = edit.applied(draft, request.POST)
            edit.clashes = []
            if action != "check" and isinstance(edit, FormEdit):
                edit.redraw(draft)
        except CortexError as error:
            refusal = error.detail

    context = _context(actor, workflow, draft, edit) | {"refusal": refusal, "is_unsaved": bool(request.POST)}
    if action == "check":
        return render(request, "workflows/designer/_checked.html", context)
    return page(request, "workflows/designer/canvas.html", f"Design {workflow}", **context)


def _begin(request: HttpRequest, actor: Actor, workflow: Workflow, draft: Draft) -> Edit:
    if request.GET.get("part") == "yaml":
        return TextEdit.begin(workflow.name, draft, request.POST)
    part: Part = next((section for section in SECTIONS if section.key == request.GET.get("part")), SETTINGS)
    name = request.GET.get("node", None if "part" in request.GET else next(iter(nodes_of(draft)), None))
    if name is not None and (request.POST or name in nodes_of(draft)):
        part = NodePart(name)
    return FormEdit.begin(part, Offers(actor), draft, request.POST)


@transaction.atomic
def _save(actor: Actor, workflow: Workflow, edit: Edit, posted: QueryDict) -> str:
    """Returns the query of the part to show next."""
    stored = publishing.working_copy(publishing.locked(actor, workflow.name))
    node = edit.part.title if isinstance(edit, FormEdit) and isinstance(edit.part, NodePart) else None
    if posted.get("action") == "delete" and node:
        rewiring.remove(stored, node)
        publishing.save_draft(actor, stored, workflow.name)
        return ""

    draft = edit.applied(stored, posted)
    edit.refuse_clashes(stored)
    here, onward = (edit.becomes.query, edit.part.query) if isinstance(edit, FormEdit) else (YAML, YAML)
    goal = posted.get("goto", "")
    query = goal if goal.startswith("?") and goal != onward else here
    if posted.get("action") == "add" and posted.get("kind") in NODE_TYPES:
        after = edit.becomes.title if node and isinstance(edit, FormEdit) else None
        query = NodePart(rewiring.add(draft, str(posted["kind"]), after, posted.get("edge", ""))).query
    if not is_same(draft, stored):
        publishing.save_draft(actor, draft, workflow.name)
    return query


def _context(actor: Actor, workflow: Workflow, draft: Draft, edit: Edit) -> dict[str, Any]:
    report = validation.validate(actor, draft, workflow.name)
    problems = [*report.errors, *report.warnings][:MOST_PROBLEMS]
    notes = {problem.node: Note("warning", "wait") for problem in report.warnings if problem.node}
    for name, number in Counter(problem.node for problem in report.errors if problem.node).items():
        notes[name] = Note(f"{number} problem{'s' * (number > 1)}", "bad")

    context: dict[str, Any] = {"query": YAML}
    if isinstance(edit, FormEdit):
        edit.mark(problems, draft)
        context = {"query": edit.part.query, "part": edit.part}
        if isinstance(edit.becomes, NodePart):
            context |= {
                "node": edit.becomes.title,
                "kind": edit.shown.get("type"),
                "purpose": (inspect.getdoc(kind_of(edit.shown)) or "").replace("`", ""),
                "takes_expressions": kind_of(edit.shown).template_fields,
                "edges": edge_fields(edit.shown),
                "expressions": edit.offers.expressions(draft, edit.becomes.title),
            }
    return context | {
        "workflow": workflow,
        "edit": edit,
        "picture": draw(draft, notes=notes, link=lambda name: NodePart(name).query, selected=context.get("node")),
        "problems": [(problem, address_of(problem, draft)) for problem in problems],
        "errors": len(report.errors),
        "sections": SECTIONS,
        "kinds": {name: name.replace("_", " ") for name in sorted(NODE_TYPES, key=lambda name: name == "trigger")},
    }
