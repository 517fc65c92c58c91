"""The calls that runs make. Their arguments can carry anything that the run has read."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q

from apps.activity.results import open_runs
from apps.approvals.models import Approval
from apps.core.actor import Actor
from apps.gate.models import Call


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
