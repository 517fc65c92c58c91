from apps.approvals import deciding
from apps.ledger.recording import PHRASES
from apps.metrics.models import on_approved
from apps.queries import runs

PHRASES |= {
    "query.abandoned": "found that a query's process had stopped",
    "query.erased": "erased query results at the end of their retention",
}

deciding.on_settled.append(runs.follow_approval)
on_approved.append(runs.lapse_waiting)
