from apps.sources.models import Source

NAMES_NO_RECORD = {"lineage_events"}


def arguments(demo):
    source = demo.get(Source, external_id="refund-budget.md")
    return {
        "source_quarantine": {"source_id": str(source.pk), "reason": "Wrong"},
        "source_release": {"source_id": str(demo.get(Source, external_id="claims-procedure.md").pk)},
        "source_impact": {"source_id": str(source.pk)},
        "provenance_export": {"version_id": str(source.current_id)},
        "lineage_events": {},
    }
