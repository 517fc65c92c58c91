import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.sources.patterns


class Migration(migrations.Migration):
    dependencies = [
        ("connectors", "0001_initial"),
        ("core", "0001_initial"),
        ("identity", "0001_initial"),
        ("sources", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Ailment",
            fields=[
                (
                    "source",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="ailment",
                        serialize=False,
                        to="sources.source",
                    ),
                ),
                ("staleness", models.TextField(blank=True, help_text="Empty unless it is stale or expired.")),
                ("is_failing", models.BooleanField()),
            ],
        ),
        migrations.AddField(
            model_name="ruling",
            name="settled_by",
            field=models.JSONField(default=dict, help_text="By term: the name of the rule that it comes from."),
        ),
        migrations.AddField(
            model_name="sourcerule",
            name="priority",
            field=models.SmallIntegerField(
                default=0,
                help_text="Where rules set the same thing, the higher priority wins, and then the longer pattern.",
            ),
        ),
        migrations.AddField(
            model_name="sourceversion",
            name="length",
            field=models.PositiveIntegerField(default=0, editable=False, help_text="Of its text, in characters."),
        ),
        migrations.AddField(
            model_name="sourceversion",
            name="purged_at",
            field=models.DateTimeField(null=True, verbose_name="text erased"),
        ),
        migrations.AlterField(
            model_name="sourcerule",
            name="pattern",
            field=models.CharField(
                help_text="Such as finance/** (under that top folder), hr/ (any folder of that name) or *.pdf. In any case.",
                max_length=500,
                validators=[apps.sources.patterns.validate],
            ),
        ),
        migrations.AddIndex(
            model_name="source",
            index=models.Index(
                condition=models.Q(("ruling__isnull", False)), fields=["ruling"], name="source_by_ruling"
            ),
        ),
        migrations.AddIndex(
            model_name="sourceversion",
            index=models.Index(
                condition=models.Q(("purged_at", None), ("valid_until__isnull", False)),
                fields=["valid_until"],
                name="version_to_purge",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="sourceversion",
            trigger=pgtrigger.compiler.Trigger(
                name="measure_text",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="NEW.length := char_length(NEW.text); RETURN NEW;",
                    hash="b2e23b307b6fc593463aec13baa82cb40720e209",
                    operation="INSERT",
                    pgid="pgtrigger_measure_text_b94ec",
                    table="sources_sourceversion",
                    when="BEFORE",
                ),
            ),
        ),
    ]
