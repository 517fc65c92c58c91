"""The calls that runs make. Their arguments can carry anything that the run has read."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q, QuerySet

from apps.activity.results import open_runs
from apps.approvals.models import Approval
from apps.core.actor import Actor
from apps.core.errors import NotFound
from apps.gate.models import Call

UNSETTLED = (Call.Status.HELD, Call.Status.RUNNING, Call.Status.OUTCOME_UNKNOWN)
ERASED = "What it carried has been erased, with something that its run had read."


def closed_to(actor: Actor, calls: Collection[Call]) -> set[UUID]:
    """Those of runs whose content the actor may not see. People who must judge a call still read that call."""
    run_of = {call.pk: call.run_id for call in calls if call.run_id}
    opened = open_runs(actor, set(run_of.values()))
    closed = {pk for pk, run_id in run_of.items() if run_id not in opened}
    if not closed or actor.is_agent:
        return closed
    asked = Approval.objects.filter(Approval.decidable(actor) | Q(editors__contains=[actor.principal.id]))
    to_check = Q(Call.checkable(actor), status=Call.Status.OUTCOME_UNKNOWN) | Q(checked_by=actor.principal.id)
    judged = Call.objects.filter(Q(approval__in=asked) | to_check, pk__in=closed)
    return closed - set(judged.values_list("pk", flat=True))


def erase(calls: QuerySet[Call]) -> None:
    """With their requests' copies. An unsettled one is left, since a person may need it to say what happened."""
    # Requests are locked before calls everywhere. A call that is settling is waited for, and so is not missed.
    asked = Approval.objects.filter(call_id__in=calls.values("pk")).select_for_update(no_key=True)
    approvals = list(asked.order_by("pk").defer("definition", "context"))
    states = calls.select_for_update(no_key=True).order_by("pk").values_list("pk", "status")
    settled = {pk for pk, status in states if status not in UNSETTLED}
    Call.objects.filter(pk__in=settled).update(arguments={}, result=None, problem=NotFound(ERASED).as_problem())
    for approval in approvals:
        if approval.call_id in settled:
            place = {name: approval.arguments[name] for name in ("workflow", "step") if approval.asking_workflow}
            blank = {"arguments": place, "summary": ERASED, "context": None, "context_due": False}
            Approval.objects.filter(pk=approval.pk).update(**blank)
