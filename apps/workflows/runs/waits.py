"""What runs need from people at this moment."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from apps.core import sql
from apps.workflows.models import Run

_FAMILIES = """
    SELECT run.id, run.parent_id, need.id, need.approval_id FROM workflows_run run LEFT JOIN LATERAL (
        SELECT call.id, call.created_at, CASE WHEN call.status = 'held' THEN call.approval_id END AS approval_id
        FROM gate_call call LEFT JOIN approvals_approval approval ON approval.id = call.approval_id
        WHERE call.run_id = run.id AND (call.status = 'outcome_unknown' OR approval.status = 'pending')
    ) need ON TRUE
    WHERE run.id = ANY(%(roots)s) OR run.root_id = ANY(%(roots)s) ORDER BY need.created_at
"""


@dataclass(frozen=True)
class Need:
    call_id: UUID
    approval_id: UUID | None
    """None if a person must say what became of the call."""


def needs_of(roots: Collection[UUID]) -> dict[UUID, list[Need]]:
    """For each run under these outermost ones: its own, and those of the runs that it started."""
    rows = sql.query(_FAMILIES, {"roots": list(roots)}) if roots else []
    parents = {run_id: parent_id for run_id, parent_id, *_ in rows}
    needs = defaultdict(list)
    for run_id, _, call_id, approval_id in rows:
        while call_id and run_id:
            needs[run_id].append(Need(call_id, approval_id))
            run_id = parents[run_id]
    return dict(needs)


def settled(status: str, waiting_for: str, needs: Collection[Need]) -> tuple[str, str]:
    """Once people have answered, a run is as good as running, though no worker has taken it up yet."""
    return (Run.Status.RUNNING, "") if status == Run.Status.WAITING and not needs else (status, waiting_for)


def bring_up_to_date(runs: Collection[Run]) -> None:
    """For rows that are only shown."""
    needs = needs_of({run.outermost_id for run in runs if run.status == Run.Status.WAITING})
    for run in runs:
        run.status, run.waiting_for = settled(run.status, run.waiting_for, needs.get(run.pk, ()))
