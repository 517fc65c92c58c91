from django.db import migrations

# Partial where they can be, so that the common source and version pay nothing for them.
INDEXES = {
    "source_in_quarantine": "sources_source (workspace_id) WHERE quarantined_at IS NOT NULL",
    "source_by_ancestor": "sources_source USING gin (derived_from) WHERE derived_from <> '{}'",
    "version_by_parent": "sources_sourceversion USING gin (drawn_from) WHERE drawn_from <> '{}'",
    "version_by_call": "sources_sourceversion (call_id) WHERE call_id IS NOT NULL",
    "version_by_sync": "sources_sourceversion (sync_id) WHERE sync_id IS NOT NULL",
}


class Migration(migrations.Migration):
    dependencies = [("provenance", "0001_initial")]

    operations = [
        migrations.RunSQL(f"CREATE INDEX IF NOT EXISTS {name} ON {on}", f"DROP INDEX {name}")
        for name, on in INDEXES.items()
    ]
