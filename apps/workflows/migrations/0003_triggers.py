import uuid

import django.contrib.postgres.indexes
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("connectors", "0001_initial"),
        ("core", "0001_initial"),
        ("identity", "0001_initial"),
        ("workflows", "0002_publishing"),
    ]

    operations = [
        migrations.CreateModel(
            name="Firing",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="occurred")),
                ("key", models.TextField(help_text="Names the occurrence, whoever notes it.")),
                (
                    "event",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("added", "added"),
                            ("updated", "updated"),
                            ("removed", "removed"),
                            ("stale", "gone stale"),
                        ],
                    ),
                ),
                ("source_id", models.UUIDField(null=True)),
                ("version_id", models.UUIDField(null=True)),
                (
                    "details",
                    apps.core.fields.ExactJSONField(
                        help_text="What the run gets as `trigger`. Kept only until it is settled.", null=True
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("waiting", "waiting"),
                            ("started", "started"),
                            ("skipped", "skipped"),
                            ("failed", "failed"),
                        ],
                        default="waiting",
                    ),
                ),
                ("reason", models.TextField(blank=True, help_text="It quotes no content.")),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="No worker takes it before this."
                    ),
                ),
                (
                    "admitted_at",
                    models.DateTimeField(help_text="When it was counted toward its trigger's rate.", null=True),
                ),
                ("run_id", models.UUIDField(null=True)),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Trigger",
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
                    "type",
                    models.CharField(
                        choices=[("schedule", "schedule"), ("webhook", "signed webhook"), ("source", "source")],
                        default="schedule",
                        max_length=10,
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("dry_run", "dry run"),
                            ("shadow", "shadow"),
                            ("approval_gated", "approval-gated"),
                            ("execute", "execute"),
                        ],
                        help_text="If empty, the workflow's default.",
                        max_length=20,
                    ),
                ),
                (
                    "inputs",
                    models.JSONField(blank=True, default=dict, help_text="They may hold expressions over `trigger`."),
                ),
                ("enabled", models.BooleanField(default=True)),
                (
                    "cron",
                    models.CharField(
                        blank=True,
                        help_text="Minute, hour, day, month and weekday, such as 30 8 * * mon-fri.",
                        max_length=200,
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True, help_text="Such as Europe/Berlin. If empty, the server's.", max_length=60
                    ),
                ),
                (
                    "missed",
                    models.CharField(
                        choices=[("catch_up", "catch up with one run"), ("skip", "skip them")],
                        default="catch_up",
                        max_length=10,
                        verbose_name="after missed times",
                    ),
                ),
                (
                    "overlap",
                    models.CharField(
                        choices=[("skip", "skip this time"), ("allow", "start another")],
                        default="skip",
                        max_length=10,
                        verbose_name="while its last run is open",
                    ),
                ),
                (
                    "pattern",
                    models.CharField(
                        blank=True,
                        help_text="As in a source rule, such as policies/**. If empty, every source.",
                        max_length=500,
                    ),
                ),
                (
                    "events",
                    apps.core.fields.TextListField(
                        base_field=models.CharField(
                            choices=[
                                ("added", "added"),
                                ("updated", "updated"),
                                ("removed", "removed"),
                                ("stale", "gone stale"),
                            ],
                            max_length=20,
                        ),
                        blank=True,
                        default=list,
                        help_text="If empty: added, updated and removed.",
                        size=None,
                    ),
                ),
                (
                    "runs_per_hour",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="If empty, 3,600 for a webhook and 120 for sources.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36000),
                        ],
                    ),
                ),
                ("next_at", models.DateTimeField(editable=False, null=True, verbose_name="next time")),
                (
                    "problem",
                    models.TextField(blank=True, editable=False, help_text="Why it could not start its latest run."),
                ),
                ("told_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="run",
            name="erased_at",
            field=models.DateTimeField(
                help_text="When what it had drawn from an erased version was cleared.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("given_versions", []), _negated=True),
                fields=["given_versions"],
                name="run_by_version",
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("source_versions", []), _negated=True),
                fields=["source_versions"],
                name="step_by_version",
            ),
        ),
        migrations.AddField(
            model_name="firing",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="core.workspace",
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="connector",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="connectors.connector",
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="owner",
            field=models.ForeignKey(
                blank=True,
                help_text="Is told when it cannot start a run. If empty, the person it runs as, or else the admins.",
                limit_choices_to={"kind": "user"},
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="identity.principal",
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="run_as",
            field=models.ForeignKey(
                help_text="A person may name themselves, an admin a service account, and only the operator anyone else.",
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="identity.principal",
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="secret",
            field=models.OneToOneField(
                blank=True,
                error_messages={"unique": "Another trigger has that secret. Each needs its own."},
                help_text="The sender's signing key, of at least 24 bytes.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="trigger",
                to="core.secret",
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="workflow",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="triggers", to="workflows.workflow"
            ),
        ),
        migrations.AddField(
            model_name="trigger",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="core.workspace",
            ),
        ),
        migrations.AddField(
            model_name="firing",
            name="trigger",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="firings",
                to="workflows.trigger",
            ),
        ),
        migrations.AddIndex(
            model_name="trigger",
            index=models.Index(condition=models.Q(("next_at__isnull", False)), fields=["next_at"], name="trigger_due"),
        ),
        migrations.AddConstraint(
            model_name="trigger",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"),
                name="workflows_trigger_name",
                violation_error_message="That name is already in use in this workspace.",
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(fields=["trigger", "created_at"], name="firing_by_time"),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(fields=["trigger", "admitted_at"], name="firing_by_admission"),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(
                condition=models.Q(("source_id__isnull", False)), fields=["source_id"], name="firing_by_source"
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(
                condition=models.Q(("status", "waiting")), fields=["trigger", "due_at"], name="firing_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="firing",
            constraint=models.UniqueConstraint(fields=("trigger", "key"), name="firing_once"),
        ),
    ]
