"""A version or the draft beside its differences, with what can be decided about it."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.core.actor import Actor
from apps.gate import calling
from apps.web.pages import page
from apps.workflows.definitions import overrides, publishing, trials, validation
from apps.workflows.definitions.publishing import Published
from apps.workflows.designer import differences, opening, results, wording
from apps.workflows.designer.parts import address_of
from apps.workflows.models import Workflow, WorkflowVersion

Status = WorkflowVersion.Status


def version_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, version = opening.to_read(request, WorkflowVersion, pk)
    workflow = version.workflow
    if request.method == "POST":
        with opening.telling_refusals(request):
            return redirect(_act_on_version(request, actor, version))

    definition = WorkflowVersion.parsed(pk)
    others = list(workflow.versions.visible_to(actor).exclude(number=None).exclude(pk=pk).defer("definition"))
    chosen = (one for one in others if str(one.number) == request.GET.get("against"))
    earlier = (one for one in others if one.status == Status.PUBLISHED and one.created_at < version.created_at)
    against = next(chosen, None) or next(earlier, None)
    return page(
        request,
        "workflows/designer/version.html",
        f"Workflow {version}",
        workflow=workflow,
        version=version,
        others=others,
        rules=wording.rules_of(definition),
        nodes=version.definition["nodes"],
        may_edit=publishing.may_edit(actor, workflow),
        may_decide=publishing.may_decide(actor, version),
        may_override=overrides.may_override(actor),
        **results.panel(actor, workflow, definition, version),
        **_compared(against, against.definition if against else {}, version.definition),
    )


def draft_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, workflow = opening.to_edit(request, pk)
    if request.method == "POST":
        with opening.telling_refusals(request):
            return redirect(_act_on_draft(request, actor, workflow))
        return redirect(request.path)
    if workflow.draft is None:
        messages.info(request, f"{workflow} has no draft: nothing has been changed.")
        return redirect(workflow)

    report, current = validation.validate(actor, workflow.draft, workflow.name), workflow.current
    before = publishing.portable(workflow, current) if current else {}
    owner = {"owner": workflow.owner.name} if workflow.owner else {}
    return page(
        request,
        "workflows/designer/draft.html",
        f"Draft of {workflow}",
        workflow=workflow,
        errors=len(report.errors),
        problems=[(problem, address_of(problem, workflow.draft)) for problem in [*report.errors, *report.warnings]],
        **results.panel(actor, workflow, report.definition),
        **_compared(current, before, owner | workflow.draft),
    )


def _act_on_version(request: HttpRequest, actor: Actor, version: WorkflowVersion) -> WorkflowVersion:
    """Returns the version to show next."""
    action, which = request.POST.get("action"), {"workflow": version.workflow.name, "version": version.number}
    if action == "roll back":
        return _announce(request, publishing.roll_back(actor, version))
    if action == "test":
        trials.ask(actor, version.workflow, version)
    elif action in ("override", "remove override"):
        asked = {"reason": request.POST.get("reason", ""), "remove": action != "override"}
        calling.call(actor, "workflow_override", which | asked)
    else:
        asked = {"decision": str(action), "comment": request.POST.get("comment", "").strip()}
        calling.call(actor, "workflow_version_decide", which | asked)
    return version


def _act_on_draft(request: HttpRequest, actor: Actor, workflow: Workflow) -> Any:
    """Returns where to go next."""
    action = request.POST.get("action")
    if action == "publish":
        return _announce(request, publishing.publish_draft(actor, workflow, based_on=opening.based_on(request)))
    if action == "discard":
        with transaction.atomic():
            publishing.discard_draft(actor, publishing.locked(actor, workflow.name, opening.based_on(request)))
        messages.success(request, "The draft is discarded.")
        return workflow
    trials.ask(actor, workflow)
    return request.path


def _announce(request: HttpRequest, published: Published) -> WorkflowVersion:
    version = published.version
    if not published.is_new:
        messages.info(request, f"That is the same as version {version.number}.")
    elif version.status == Status.PUBLISHED:
        messages.success(request, f"Version {version.number} is published. New runs use it.")
    return version


def _compared(against: WorkflowVersion | None, before: Any, after: Any) -> dict[str, Any]:
    found = differences.between(before, after)
    return {"against": against, "differences": found, "picture": differences.drawn(before, after, found)}
