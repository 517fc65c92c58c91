"""What the pages tell of triggers."""

from typing import Any
from uuid import UUID

from django.db.models import Count, OuterRef, Subquery

from apps.core.actor import Actor
from apps.sources.models import Source
from apps.workflows.models import Run, Workflow
from apps.workflows.triggers.models import Firing, Trigger

MOST_SHOWN = 20


def of_trigger(actor: Actor, trigger: Trigger) -> dict[str, Any]:
    firings = trigger.firings.defer("details")
    unstarted = firings.filter(status__in=[Firing.Status.WAITING, Firing.Status.FAILED]).order_by()
    settled = list(firings.exclude(status=Firing.Status.WAITING, reason="")[:MOST_SHOWN])
    sources = Source.objects.visible_to(actor).filter(pk__in=[one.source_id for one in settled if one.source_id])
    paths: dict[UUID | None, str] = dict(sources.values_list("pk", "external_id"))
    runs = Run.objects.visible_to(actor).only("status").in_bulk([one.run_id for one in settled if one.run_id])
    counts = dict(unstarted.values_list("status").annotate(Count("pk")))
    return {
        "trigger": trigger,
        "times": [trigger.timetable.spell(time) for time in trigger.next_times],
        "waiting": counts.get(Firing.Status.WAITING, 0),
        "failed": counts.get(Firing.Status.FAILED, 0),
        "history": [(one, paths.get(one.source_id), one.run_id and runs.get(one.run_id)) for one in settled],
    }


def of_workflow(actor: Actor, workflow: Workflow) -> dict[str, Any]:
    latest = Firing.objects.filter(trigger=OuterRef("pk"))[:1]
    triggers = Trigger.objects.visible_to(actor).filter(workflow=workflow).select_related("run_as", "connector")
    last = {"last_status": Subquery(latest.values("status")), "last_at": Subquery(latest.values("created_at"))}
    shown = [(one, one.next_at and one.timetable.spell(one.next_at)) for one in triggers.annotate(**last)[:MOST_SHOWN]]
    return {"triggers": shown, "may_add_trigger": actor.has_role(Trigger.managed_by)}
