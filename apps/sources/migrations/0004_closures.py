import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("connectors", "0002_table_layouts"),
        ("core", "0001_initial"),
        ("identity", "0002_attributes"),
        ("sources", "0003_indexes"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="source",
            name="source_with_own_limits",
        ),
        migrations.AddField(
            model_name="ailment",
            name="turns",
            field=models.JSONField(default=list, help_text="The latest changes of its staleness: [time, staleness]."),
        ),
        migrations.AddField(
            model_name="source",
            name="closure",
            field=models.JSONField(editable=False, help_text="Why it has no readers, if a sync took them.", null=True),
        ),
        migrations.AddField(
            model_name="source",
            name="edited",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                default=list,
                editable=False,
                help_text="Of an artifact: what staff set.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="sourceversion",
            name="removed_at",
            field=models.DateTimeField(
                help_text="A later source of that name does not undo it.", null=True, verbose_name="removed"
            ),
        ),
        migrations.AddIndex(
            model_name="source",
            index=models.Index(
                condition=models.Q(
                    ("inherits_readers", False),
                    ("sensitivity__isnull", False),
                    ("quarantined_at__isnull", False),
                    ("citation_policy", "do_not_cite"),
                    ("trust", "unverified"),
                    ("strict_freshness", True),
                    ("freshness_sla__isnull", False),
                    ("retention__isnull", False),
                    ("limitations__gt", ""),
                    models.Q(("removed_at__isnull", False), ("ruling__isnull", False)),
                    _connector="OR",
                ),
                fields=["connector"],
                name="source_with_own_limits",
            ),
        ),
    ]
