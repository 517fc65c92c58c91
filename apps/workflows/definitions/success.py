"""A workflow's success metrics, measured on its real runs."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Aggregate, Count, DurationField, F, Q, QuerySet
from django.utils import timezone

from apps.approvals.models import Approval
from apps.core.actor import ONLY_PROPOSING, Actor
from apps.gate.models import Call
from apps.workflows.models import Run, Workflow, WorkflowVersion

PERIOD = timedelta(days=30)

Figure = tuple[float | None, int]
"""A value, and how many runs or decisions it rests on."""


@dataclass(frozen=True)
class Measured:
    name: str
    measure: str
    target: float
    value: float | None
    """None while there is nothing to measure."""
    count: int
    is_met: bool | None


class Median(Aggregate):
    template = "percentile_cont(0.5) WITHIN GROUP (ORDER BY %(expressions)s)"


def measure(actor: Actor, workflow: Workflow) -> list[Measured]:
    """The current version's metrics, over the runs of any version in the last 30 days that the actor may see."""
    metrics = WorkflowVersion.parsed(workflow.current_id).success_metrics if workflow.current_id else []
    recent = Run.objects.visible_to(actor).filter(workflow=workflow, created_at__gte=timezone.now() - PERIOD)
    real = recent.exclude(mode__in=ONLY_PROPOSING)
    figures = {name: _MEASURES[name](real) for name in {metric.measure for metric in metrics}}
    found = []
    for metric in metrics:
        value, count = figures[metric.measure]
        is_rate = metric.measure.endswith("_rate")
        is_met = None if value is None else (value >= metric.target if is_rate else value <= metric.target)
        found.append(Measured(metric.name, metric.measure, metric.target, value, count, is_met))
    return found


def _success_rate(runs: QuerySet[Run]) -> Figure:
    ended = runs.filter(status__in=[Run.Status.SUCCEEDED, Run.Status.PARTIAL, Run.Status.FAILED])
    return _share(ended, Run.Status.SUCCEEDED)


def _approval_rate(runs: QuerySet[Run]) -> Figure:
    asked = Approval.objects.filter(call_id__in=Call.objects.filter(run_id__in=runs.values("pk")).values("pk"))
    return _share(
        asked.filter(status__in=[Approval.Status.APPROVED, Approval.Status.REJECTED]), Approval.Status.APPROVED
    )


def _median_seconds(runs: QuerySet[Run]) -> Figure:
    took = Median(F("finished_at") - F("created_at"), output_field=DurationField())
    found = runs.filter(status__in=[Run.Status.SUCCEEDED, Run.Status.PARTIAL]).aggregate(took=took, all=Count("pk"))
    return (found["took"].total_seconds() if found["all"] else None), found["all"]


def _share(rows: QuerySet[Run] | QuerySet[Approval], status: str) -> Figure:
    found = rows.aggregate(good=Count("pk", filter=Q(status=status)), all=Count("pk"))
    return (found["good"] / found["all"] if found["all"] else None), found["all"]


_MEASURES = {"success_rate": _success_rate, "approval_rate": _approval_rate, "median_seconds": _median_seconds}
