from typing import Any

from apps.approvals import deciding
from apps.connectors.kinds import SourceKind
from apps.core.actor import Actor
from apps.ledger.recording import PHRASES
from apps.metrics.models import on_approved
from apps.queries import provenance, runs, saved
from apps.sources import lineage, panels, reliance
from apps.sources.models import Source, SourceVersion

PHRASES |= {
    "query.abandoned": "found that a query's process had stopped",
    "query.erased": "erased query results at the end of their retention",
}

deciding.on_settled.append(runs.follow_approval)
on_approved.append(runs.lapse_waiting)
on_approved.append(saved.rate_again)
reliance.register(provenance.IMPACT)
lineage.REPORTERS.append(provenance.LINEAGE)


def offer_table(actor: Actor, source: Source, version: SourceVersion | None) -> dict[str, Any] | None:
    return {} if source.kind == SourceKind.QUERY_RESULT else None


panels.on_citation.append(panels.Panel("queries/_open_result.html", offer_table, is_buttons=True))
