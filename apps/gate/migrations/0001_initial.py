import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("approvals", "0001_initial"),
        ("core", "0002_exposure"),
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Call",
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
                ("token_id", models.UUIDField(null=True)),
                ("tool", models.TextField()),
                ("connector_id", models.UUIDField(null=True)),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")]
                    ),
                ),
                ("arguments", apps.core.fields.ExactJSONField()),
                ("request_hash", models.TextField(help_text="Of the tool's name and the arguments.")),
                ("fingerprint", models.TextField(help_text="Of the tool's definition, its address and the arguments.")),
                ("traceparent", models.TextField()),
                ("idempotency_key", models.TextField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("held", "held"),
                            ("running", "running"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                            ("rejected", "rejected"),
                            ("expired", "expired"),
                            ("lapsed", "lapsed"),
                            ("outcome_unknown", "outcome unknown"),
                        ]
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                (
                    "deadline",
                    models.DateTimeField(help_text="A call still running after this has lost its outcome.", null=True),
                ),
                ("result", apps.core.fields.ExactJSONField(null=True)),
                (
                    "source_versions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        default=list,
                        help_text="What its result was drawn from.",
                        size=None,
                    ),
                ),
                ("problem", apps.core.fields.ExactJSONField(null=True)),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                ("finding", models.TextField(blank=True, help_text="Of the person who checked an unknown outcome.")),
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
                    "approval",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="call",
                        to="approvals.approval",
                    ),
                ),
                (
                    "checked_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
                    ),
                ),
                (
                    "policy",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="approvals.approvalpolicy",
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
                "indexes": [
                    models.Index(fields=["workspace", "created_at"], name="call_by_time"),
                    models.Index(fields=["policy", "status", "finished_at"], name="call_by_policy"),
                    models.Index(fields=["request_hash", "finished_at"], name="call_by_request"),
                    models.Index(
                        condition=models.Q(("status", "outcome_unknown")), fields=["workspace"], name="call_in_doubt"
                    ),
                    models.Index(
                        condition=models.Q(("status__in", ["held", "running"])),
                        fields=["principal", "request_hash"],
                        name="call_open",
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("principal", "idempotency_key"), name="call_key_once")],
            },
        ),
    ]
