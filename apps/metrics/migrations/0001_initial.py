import uuid

import django.core.validators
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("connectors", "0002_table_layouts"),
        ("core", "0001_initial"),
        ("identity", "0002_attributes"),
    ]

    operations = [
        migrations.CreateModel(
            name="SemanticModel",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="updated")),
                ("version", models.PositiveIntegerField(default=1)),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.@+-]*\\Z",
                                "Use letters, digits and the signs _ - . @ +, and start with a letter or digit.",
                            )
                        ],
                    ),
                ),
                ("description", models.CharField(blank=True, max_length=300)),
                (
                    "approved_number",
                    models.PositiveIntegerField(editable=False, null=True, verbose_name="approved version"),
                ),
                (
                    "connector",
                    models.OneToOneField(
                        error_messages={"unique": "That connector has a semantic model already."},
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="semantic_model",
                        to="connectors.connector",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        help_text="Edits and approves it, as stewards do, and is told when a change of schema breaks it.",
                        limit_choices_to={"kind": "user"},
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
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
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ModelVersion",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="updated")),
                ("version", models.PositiveIntegerField(default=1)),
                ("number", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[("draft", "draft"), ("approved", "approved"), ("superseded", "superseded")],
                        default="draft",
                        max_length=10,
                    ),
                ),
                ("definition", apps.core.fields.ExactJSONField()),
                (
                    "authors",
                    apps.core.fields.ExactJSONField(
                        default=list, help_text="Who has edited since the last approval, the latest last."
                    ),
                ),
                ("approved_by", models.TextField(blank=True)),
                ("approved_at", models.DateTimeField(null=True)),
                (
                    "column_types",
                    apps.core.fields.ExactJSONField(
                        default=dict, help_text="Of its tables, as they last were when they suited it."
                    ),
                ),
                (
                    "broken",
                    apps.core.fields.ExactJSONField(
                        default=list, help_text="The metrics and dimensions that the present schema breaks."
                    ),
                ),
                (
                    "catalog_hash",
                    models.TextField(blank=True, help_text="Of the catalog that it was last checked against."),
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
                (
                    "semantic_model",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="metrics.semanticmodel",
                    ),
                ),
            ],
            options={
                "verbose_name": "semantic model version",
                "ordering": ["-created_at"],
            },
        ),
        migrations.AddConstraint(
            model_name="semanticmodel",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"),
                name="metrics_semanticmodel_name",
                violation_error_message="That name is already in use in this workspace.",
            ),
        ),
        migrations.AddConstraint(
            model_name="modelversion",
            constraint=models.UniqueConstraint(fields=("semantic_model", "number"), name="model_version_once"),
        ),
        migrations.AddConstraint(
            model_name="modelversion",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "superseded"), _negated=True),
                fields=("semantic_model", "state"),
                name="one_draft_one_approved",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="modelversion",
            trigger=pgtrigger.compiler.Trigger(
                name="immutable",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."semantic_model_id" IS DISTINCT FROM (NEW."semantic_model_id") OR OLD."number" IS DISTINCT FROM (NEW."number") OR OLD."definition" IS DISTINCT FROM (NEW."definition") OR OLD."authors" IS DISTINCT FROM (NEW."authors"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="8dd584cb47d16dfc81d03c2f90e9425b07adea5a",
                    operation="UPDATE",
                    pgid="pgtrigger_immutable_74b85",
                    table="metrics_modelversion",
                    when="BEFORE",
                ),
            ),
        ),
    ]
