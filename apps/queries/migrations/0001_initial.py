import datetime
import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("approvals", "0002_evidence"),
        ("connectors", "0002_table_layouts"),
        ("core", "0001_initial"),
        ("identity", "0002_attributes"),
        ("sources", "0003_indexes"),
    ]

    operations = [
        migrations.CreateModel(
            name="QueryRun",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="asked")),
                (
                    "via",
                    models.TextField(
                        choices=[
                            ("web", "web"),
                            ("rest", "REST"),
                            ("mcp", "MCP"),
                            ("operator", "command line"),
                            ("worker", "worker"),
                        ]
                    ),
                ),
                ("model_version", models.PositiveIntegerField()),
                ("title", models.TextField()),
                (
                    "request",
                    apps.core.fields.ExactJSONField(
                        help_text="The metrics, groups and filters, or the person's own SQL."
                    ),
                ),
                ("sql", models.TextField(verbose_name="SQL")),
                ("sql_hash", models.TextField(verbose_name="SQL hash")),
                ("parameters", apps.core.fields.ExactJSONField()),
                ("table_versions", django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), size=None)),
                (
                    "tables",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="As the catalog names them.",
                        size=None,
                    ),
                ),
                (
                    "fields_read",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="The names of all that it reads or returns, which a grant may mask.",
                        size=None,
                    ),
                ),
                (
                    "constraints",
                    models.TextField(blank=True, help_text="A hash of the caller's row constraints, if there are any."),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")]
                    ),
                ),
                ("approval_id", models.UUIDField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("planned", "planned"),
                            ("approved", "approved"),
                            ("running", "running"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                        ]
                    ),
                ),
                ("detail", models.TextField(blank=True, help_text="Why it failed or was cancelled.")),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                ("row_count", models.PositiveIntegerField(null=True, verbose_name="rows")),
                ("truncated", models.BooleanField(default=False)),
                ("result", apps.core.fields.ExactJSONField(null=True)),
                ("kept_until", models.DateTimeField(help_text="Empty once its rows have been erased.", null=True)),
                (
                    "acted_for",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
                    ),
                ),
                (
                    "connector",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="connectors.connector"
                    ),
                ),
                (
                    "principal",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
                    ),
                ),
                (
                    "source",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="query_run",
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
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="SavedQuery",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="updated")),
                ("version", models.PositiveIntegerField(default=1)),
                ("title", models.CharField(max_length=200)),
                ("query", models.JSONField(help_text="The arguments of metric_query.")),
                (
                    "shared",
                    models.BooleanField(
                        default=False, help_text="The warehouse's readers can open it, filter values and all."
                    ),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")],
                        default=1,
                        editable=False,
                    ),
                ),
                (
                    "tables",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        default=list,
                        editable=False,
                        help_text="The sources that it reads.",
                        size=None,
                    ),
                ),
                (
                    "connector",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="connectors.connector"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        editable=False,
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
                "verbose_name_plural": "saved queries",
                "ordering": ["title"],
            },
        ),
        migrations.CreateModel(
            name="QueryPolicy",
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
                (
                    "hold_above",
                    models.SmallIntegerField(
                        blank=True,
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")],
                        help_text="Holds a query of anything more sensitive. If empty: internal, or the connector's level if higher.",
                        null=True,
                    ),
                ),
                (
                    "cost_limit",
                    models.FloatField(
                        blank=True,
                        help_text="Holds a query that the warehouse expects to cost more, in the unit that previews show. If empty, the cost of several hundred million rows.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                ("hold_stale", models.BooleanField(default=True, help_text="Holds a query of a table that is stale.")),
                (
                    "own_sql",
                    apps.core.fields.AudienceListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="People who may run their own SQL. Agents never may.",
                        size=None,
                        verbose_name="own SQL",
                    ),
                ),
                (
                    "keep_results",
                    models.DurationField(
                        default=datetime.timedelta(days=30),
                        help_text="After this, a result's rows are erased.",
                        validators=[django.core.validators.MinValueValidator(datetime.timedelta(seconds=600))],
                    ),
                ),
                (
                    "approval_policy",
                    models.ForeignKey(
                        blank=True,
                        help_text="Says who decides on a held query. If empty, any one approver who may read its tables.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approvalpolicy",
                    ),
                ),
                (
                    "connector",
                    models.OneToOneField(
                        error_messages={"unique": "That connector has a query policy already."},
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="query_policy",
                        to="connectors.connector",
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
                "verbose_name_plural": "query policies",
                "ordering": ["name"],
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "name"),
                        name="queries_querypolicy_name",
                        violation_error_message="That name is already in use in this workspace.",
                    )
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="querypolicy",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_policy_counter",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF current_setting('cortex.raised', true) IS DISTINCT FROM\n                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN\n                UPDATE core_policycounter SET value = value + 1\n                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);\n                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="a0dac311c5f646e196ee50bb6ab4d02c4c3aa343",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_raise_policy_counter_08496",
                    table="queries_querypolicy",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="queryrun",
            index=models.Index(fields=["workspace", "created_at"], name="query_by_time"),
        ),
        migrations.AddIndex(
            model_name="queryrun",
            index=models.Index(fields=["principal", "created_at"], name="query_by_principal"),
        ),
        migrations.AddIndex(
            model_name="queryrun",
            index=models.Index(condition=models.Q(("status", "running")), fields=["status"], name="query_running"),
        ),
        migrations.AddIndex(
            model_name="queryrun",
            index=models.Index(
                condition=models.Q(("kept_until__isnull", False)), fields=["kept_until"], name="query_to_erase"
            ),
        ),
    ]
