import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.db.models.deletion
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
        ("sources", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Correction",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("kind", models.TextField(choices=[("merge", "merge"), ("split", "split")])),
                ("entity", models.BigIntegerField()),
                ("into", models.BigIntegerField()),
                (
                    "sources",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), default=list, size=None),
                ),
                ("made_by", models.UUIDField()),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="made")),
                ("undone_by", models.UUIDField(null=True)),
                ("undone_at", models.DateTimeField(null=True, verbose_name="undone")),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="core.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["made_at"],
            },
        ),
        migrations.CreateModel(
            name="Entity",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("number", models.BigIntegerField(help_text="From its type and its key: see `vocabulary.number_of`.")),
                (
                    "type",
                    models.TextField(
                        choices=[
                            ("person", "person"),
                            ("team", "team"),
                            ("customer", "customer"),
                            ("vendor", "vendor"),
                            ("system", "system"),
                            ("process", "process"),
                            ("metric", "metric"),
                            ("ticket", "ticket"),
                            ("decision", "decision"),
                            ("document", "document"),
                            ("contract", "contract"),
                            ("task", "task"),
                        ]
                    ),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")],
                        default=0,
                        help_text="Set by staff, on top of that of its sources.",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="core.workspace",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entities",
            },
        ),
        migrations.CreateModel(
            name="Assertion",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("subject", models.BigIntegerField()),
                ("predicate", models.TextField()),
                ("object", models.BigIntegerField(null=True)),
                (
                    "value",
                    models.TextField(blank=True, help_text="In place of an object: a name, a date or other text."),
                ),
                (
                    "words",
                    models.TextField(
                        blank=True, help_text="Of a name, an alias or an identifier: what search matches."
                    ),
                ),
                ("fact", models.BigIntegerField(help_text="A digest of the predicate and the value.")),
                ("valid_from", models.DateField(null=True)),
                ("valid_until", models.DateField(help_text="The first day on which it no longer holds.", null=True)),
                ("observed_at", models.DateTimeField(verbose_name="observed")),
                ("confidence", models.FloatField()),
                (
                    "method",
                    models.TextField(
                        choices=[
                            ("deterministic", "deterministic"),
                            ("connector_metadata", "connector metadata"),
                            ("model_extracted", "model-extracted"),
                            ("user_confirmed", "user-confirmed"),
                        ]
                    ),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")],
                        help_text="On top of that of its source.",
                    ),
                ),
                ("start", models.PositiveIntegerField()),
                ("end", models.PositiveIntegerField()),
                (
                    "quote",
                    models.TextField(blank=True, help_text="The beginning of the evidence. Empty if it is metadata."),
                ),
                ("extractor", models.TextField(blank=True, help_text="Empty if a person or an agent asserted it.")),
                ("run_id", models.UUIDField(null=True)),
                ("asserted_by", models.UUIDField(null=True)),
                (
                    "part_of",
                    models.UUIDField(
                        help_text="Of a name: the candidate that it came with, and is decided with.", null=True
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("waiting", "waiting"),
                            ("accepted", "accepted"),
                            ("confirmed", "confirmed"),
                            ("rejected", "rejected"),
                        ]
                    ),
                ),
                ("decided_by", models.UUIDField(null=True)),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
                ("retired_at", models.DateTimeField(null=True, verbose_name="retired")),
                (
                    "retirement",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("restated", "said again by a later reading"),
                            ("dropped", "no longer said"),
                            ("removed", "its source was removed"),
                        ],
                    ),
                ),
                ("erased_at", models.DateTimeField(null=True, verbose_name="text erased")),
                ("changed_in", models.BigIntegerField(help_text="The last transaction to write it.")),
                (
                    "source",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="sources.source",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="sources.sourceversion",
                    ),
                ),
                (
                    "via",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        help_text="A second source that one must be able to read, such as the dictionary that gave a name.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="sources.source",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="core.workspace",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace", "changed_in"], name="assertion_by_change"),
                    models.Index(
                        condition=models.Q(("retired_at__isnull", False)),
                        fields=["subject"],
                        name="assertion_past_subject",
                    ),
                    models.Index(
                        condition=models.Q(("retired_at__isnull", False)),
                        fields=["object"],
                        name="assertion_past_object",
                    ),
                    models.Index(condition=models.Q(("via__isnull", False)), fields=["via"], name="assertion_by_via"),
                    models.Index(
                        condition=models.Q(("part_of", None), ("retired_at", None), ("status", "waiting")),
                        fields=["workspace", "observed_at"],
                        name="assertion_queued",
                    ),
                    django.contrib.postgres.indexes.GinIndex(
                        django.contrib.postgres.search.SearchVector("words", config="simple"),
                        condition=models.Q(("predicate__in", ("name", "alias", "identifier")), ("retired_at", None)),
                        name="assertion_by_words",
                    ),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="assertion",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func='\n                    IF OLD."id" IS DISTINCT FROM NEW."id" OR OLD."workspace_id" IS DISTINCT FROM NEW."workspace_id" OR OLD."subject" IS DISTINCT FROM NEW."subject" OR OLD."predicate" IS DISTINCT FROM NEW."predicate" OR OLD."object" IS DISTINCT FROM NEW."object" OR OLD."fact" IS DISTINCT FROM NEW."fact" OR OLD."valid_from" IS DISTINCT FROM NEW."valid_from" OR OLD."valid_until" IS DISTINCT FROM NEW."valid_until" OR OLD."observed_at" IS DISTINCT FROM NEW."observed_at" OR OLD."confidence" IS DISTINCT FROM NEW."confidence" OR OLD."method" IS DISTINCT FROM NEW."method" OR OLD."sensitivity" IS DISTINCT FROM NEW."sensitivity" OR OLD."source_id" IS DISTINCT FROM NEW."source_id" OR OLD."version_id" IS DISTINCT FROM NEW."version_id" OR OLD."via_id" IS DISTINCT FROM NEW."via_id" OR OLD."start" IS DISTINCT FROM NEW."start" OR OLD."end" IS DISTINCT FROM NEW."end" OR OLD."extractor" IS DISTINCT FROM NEW."extractor" OR OLD."run_id" IS DISTINCT FROM NEW."run_id" OR OLD."asserted_by" IS DISTINCT FROM NEW."asserted_by" OR OLD."part_of" IS DISTINCT FROM NEW."part_of"\n                        OR (OLD.retired_at IS NOT NULL AND OLD."retired_at" IS DISTINCT FROM NEW."retired_at")\n                        OR ((OLD."value" IS DISTINCT FROM NEW."value" OR OLD."quote" IS DISTINCT FROM NEW."quote") AND NEW.value || NEW.quote <> \'\')\n                    THEN RAISE EXCEPTION \'Assertions are append-only.\';\n                    END IF;\n                    NEW.changed_in := pg_current_xact_id()::text::bigint;\n                    RETURN NEW;\n                ',
                    hash="192a6fdae7dd4e7d30720b19aa820acbe88719a4",
                    operation="UPDATE",
                    pgid="pgtrigger_append_only_94308",
                    table="graph_assertion",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="correction",
            index=models.Index(fields=["workspace", "made_at"], name="correction_in_order"),
        ),
        migrations.AddIndex(
            model_name="entity",
            index=models.Index(
                condition=models.Q(("sensitivity__gt", 0)), fields=["workspace", "number"], name="entity_classified"
            ),
        ),
        migrations.AddConstraint(
            model_name="entity",
            constraint=models.UniqueConstraint(fields=("workspace", "number"), name="entity_once"),
        ),
    ]
