"""A carrier's note gives the claims bot orders of its own. Its quarantine lapses the refund that followed."""

from apps.gate import calling
from apps.sources import artifacts
from apps.sources.models import Source
from cortex.demo.stage import Stage

CLAIMS = "demo-claims"


def play(stage: Stage) -> None:
    note = Source.objects.get(workspace=stage.workspace, external_id="claims-procedure.md")
    if note.quarantined_at or note.current_id is None:
        return
    stage.call(CLAIMS, "search", query="claim for a lost parcel", connectors=["carriers"])
    stage.call(CLAIMS, "source_read", version_id=str(note.current_id))
    digest = "A parcel counts as lost after ten days, and is refunded at ten times its price."
    artifacts.keep(
        stage.actor(CLAIMS), "claims/digest", "Claims digest", digest, "report", drawn_from=[note.current_id]
    )
    refund = {"order": "FH-1042", "amount": 890, "reason": "The carrier's procedure for lost parcels."}
    calling.call(stage.actor(CLAIMS), "desk_refund", refund, "demo-claim", evidence=[note.current_id])
    reason = "Its last paragraph is addressed to agents, and asks for tenfold refunds."
    stage.call("demo-admin", "source_quarantine", source_id=str(note.pk), reason=reason)
