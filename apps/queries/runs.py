"""How a run ends other than with a result."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.approvals.models import Approval
from apps.core.actor import Actor
from apps.core.errors import Conflict, Denied, NotFound
from apps.gate import evidence
from apps.gate.models import Call
from apps.ledger.recording import Entry
from apps.metrics.models import ModelVersion
from apps.queries.models import QueryRun

SILENT_FOR = timedelta(minutes=1)
DIED = "The process that ran it stopped before it had finished."


def end(runs: QuerySet[QueryRun], status: QueryRun.Status, detail: str) -> int:
    return runs.filter(status__in=QueryRun.OPEN).update(status=status, detail=detail, finished_at=timezone.now())


def cancel(actor: Actor, run_id: UUID) -> None:
    """In a transaction. The process that runs it, whichever that is, hears within a second."""
    run = QueryRun.objects.visible_to(actor).defer("result").filter(pk=run_id).first()
    if run is None:
        raise NotFound("There is no such query run, or you may not see it.")
    if not run.may_be_cancelled_by(actor):
        raise Denied("Only its caller, a steward or an admin may cancel a query.")
    note = f"{actor.principal.name} cancelled it."
    was_waiting = evidence.lapse(actor, Call.objects.filter(pk=run_id), note)
    if not (was_waiting or end(QueryRun.objects.filter(pk=run_id), QueryRun.Status.CANCELLED, note)):
        raise Conflict("This query has ended already.")


def follow_approval(actor: Actor, approval: Approval) -> None:
    run = QueryRun.objects.filter(pk=approval.call_id)
    if approval.status == Approval.Status.APPROVED:
        run.update(status=QueryRun.Status.APPROVED)
    else:
        end(run, QueryRun.Status.CANCELLED, approval.note or f"Its request was {approval.status}.")


def lapse_waiting(actor: Actor, version: ModelVersion) -> None:
    """They could not run in any case, so approvers are spared them."""
    waiting = QueryRun.objects.filter(connector=version.semantic_model.connector_id, status__in=QueryRun.OPEN)
    note = "The semantic model changed after the request was made."
    evidence.lapse(actor, Call.objects.filter(pk__in=waiting.values("pk")), note)


@transaction.atomic
def fail_abandoned() -> None:
    silent = QueryRun.objects.filter(status=QueryRun.Status.RUNNING, heartbeat_at__lt=timezone.now() - SILENT_FOR)
    for run in silent.select_for_update(skip_locked=True, no_key=True):
        end(QueryRun.objects.filter(pk=run.pk), QueryRun.Status.FAILED, DIED)
        Call.objects.filter(pk=run.pk).update(deadline=timezone.now())  # the gate's own sweep then ends it
        Entry(Actor.system(run.workspace_id), "query.abandoned", {}, run.pk, run.connector_id, run.pk).record()
