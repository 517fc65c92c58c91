from apps.sources.models import SourceVersion

NAMES_NO_RECORD = {"source_list", "source_stale", "source_health", "source_reopen"}


def arguments(demo):
    version = demo.all(SourceVersion).first()
    return {tool: {} for tool in NAMES_NO_RECORD} | {
        "source_get": {"source_id": str(version.source_id)},
        "source_events": {"source_id": str(version.source_id)},
        "source_citation": {"version_id": str(version.pk)},
        "source_reopen": {"connector": version.source.connector.name},
        "source_reach": {"principal": "demo-bot"},
    }
