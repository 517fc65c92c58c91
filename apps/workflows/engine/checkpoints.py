"""Approval nodes, and the checkpoints before and after a step. Each is a held call of `run_checkpoint`."""

from typing import Any, Literal
from uuid import UUID

from apps.approvals.models import ApprovalPolicy, Vote
from apps.core.concurrency import in_thread
from apps.core.conditions import as_number
from apps.core.errors import Invalid, NotFound
from apps.core.registry import CHECKPOINT_TOOL
from apps.gate import attempts
from apps.workflows.engine import calls, grounds
from apps.workflows.engine.progress import Progress
from apps.workflows.engine.signals import Failed
from apps.workflows.engine.visits import Outcome, Visit, runner
from apps.workflows.format import expressions
from apps.workflows.format.nodes import Approval, Node
from apps.workflows.models import Step


class Checkpoint(Node):
    """It takes the id of the node that it guards."""

    type: Literal["checkpoint"] = "checkpoint"
    is_of_cost: bool = False
    versions: list[UUID] = []


def before(progress: Progress, node: Node, key: str) -> Checkpoint | None:
    """For each attempt. An approval lets the run spend its budget once more."""
    budget = progress.definition.checkpoints.budget
    if budget is None or progress.cost + node.cost <= budget or isinstance(node, Checkpoint):
        return None
    passed = sum("!cost" in step.key and step.status == Step.Status.SUCCEEDED for step in progress.steps.values())
    is_over = key in progress.steps or progress.cost + node.cost > budget * (1 + passed)
    return Checkpoint(id=node.id, is_of_cost=True) if is_over else None


def after(progress: Progress, node: Node, step: Step) -> Checkpoint | None:
    asked = progress.definition.checkpoints
    versions = step.source_versions if asked.stale_evidence else []
    confidence = node.confidence if asked.min_confidence is not None else None
    if step.status in (Step.Status.SUCCEEDED, Step.Status.PARTIAL) and (versions or confidence):
        return Checkpoint(id=node.id, versions=versions, confidence=confidence)
    return None


@runner
async def pass_checkpoint(visit: Visit, node: Checkpoint) -> Outcome:
    progress, step = visit.progress, visit.step
    was_held = step.key in progress.steps and await in_thread(calls.stored_call, step) is not None
    reason = "" if was_held else await _reason_to_hold(visit, node)
    if was_held or reason:
        try:
            await _ask(visit, reason, progress.definition.checkpoints.policy, reason, {})
        except Failed as failure:
            raise Failed(failure.problem | {"fatal": not visit.halt.cause()}) from None
    return Outcome({"held": was_held or bool(reason)}, None)


@runner
async def ask_approval(visit: Visit, node: Approval) -> Outcome:
    message, values = str(visit.render(node.message) or ""), visit.render(node.values)
    try:
        values = await _ask(visit, "The workflow asks for a person's approval here.", node.policy, message, values)
    except Failed as failure:
        if failure.problem["code"] != "rejected" or not node.on_reject:
            raise
        is_approved = False
    else:
        is_approved = True
    comments = await in_thread(_comments, visit.step.call_id) if visit.step.call_id else []
    output = {"approved": is_approved, "values": values, "comments": comments}
    return Outcome(output, node.next if is_approved else node.on_reject)


async def _reason_to_hold(visit: Visit, node: Checkpoint) -> str:
    progress, asked = visit.progress, visit.progress.definition.checkpoints
    if node.is_of_cost:
        cost = progress.cost + progress.definition.by_id[node.id].cost
        return f"With {node.id}, the run's estimated cost is {cost:g}, which is over its budget of {asked.budget:g}."
    reasons = []
    if node.versions:
        reasons.append(grounds.doubt(await in_thread(grounds.examine, progress.actor, node.versions)))
    if node.confidence and asked.min_confidence is not None:
        try:
            confidence = as_number(expressions.render(node.confidence, visit.scope.data))
        except Invalid:
            confidence = None
        if confidence is None or float(confidence) < asked.min_confidence:
            state = "cannot be told" if confidence is None else f"is below {asked.min_confidence:g}"
            reasons.append(f"The confidence of {node.id} {state}.")
    return " ".join(filter(None, reasons))


async def _ask(visit: Visit, reason: str, policy: str | None, message: str, values: Any) -> Any:
    """Returns the values as they were approved, which an approver may have edited."""
    progress, node = visit.progress, visit.node
    if progress.run.answers is not None:
        if progress.run.answers.get(node.id) == "reject":
            raise Failed({"code": "rejected", "detail": "The test rejects it."})
        return values
    policy_id = await in_thread(_policy_id, progress.run.workspace_id, policy) if policy else None
    asked = {"workflow": progress.definition.name, "step": node.id, "message": message, "values": values}
    done = await calls.call(visit, CHECKPOINT_TOOL, lambda: asked, attempts.Checkpoint(reason, policy_id))
    return done.result["values"]


def _policy_id(workspace_id: UUID, name: str) -> UUID:
    if found := ApprovalPolicy.objects.filter(workspace=workspace_id, name=name).first():
        return found.pk
    raise NotFound(f"There is no approval policy named {name}.")


def _comments(call_id: UUID) -> list[str]:
    return list(Vote.objects.filter(approval__call_id=call_id).exclude(comment="").values_list("comment", flat=True))
