import uuid

import django.db.models.deletion
from django.db import migrations, models

import apps.access.models
import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0002_exposure"),
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="AccessRequest",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="opened")),
                ("settled_at", models.DateTimeField(null=True, verbose_name="settled")),
                ("tool", models.TextField(help_text="As it was typed. It may not exist.")),
                ("reason", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[("pending", "pending"), ("granted", "granted"), ("declined", "declined")],
                        default="pending",
                    ),
                ),
                ("comment", models.TextField(blank=True)),
                ("granted_until", models.DateTimeField(null=True)),
                (
                    "opened_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
                    ),
                ),
                (
                    "principal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
                    ),
                ),
                (
                    "settled_by",
                    models.ForeignKey(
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
                "ordering": ["-created_at"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="opened")),
                ("settled_at", models.DateTimeField(null=True, verbose_name="settled")),
                ("summary", models.TextField()),
                (
                    "gains",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="What its author would gain, in words.",
                        size=None,
                    ),
                ),
                ("differences", apps.core.fields.ExactJSONField()),
                ("model", models.TextField()),
                ("record_id", models.UUIDField()),
                (
                    "record_version",
                    models.PositiveIntegerField(help_text="Null for a record that is to be created.", null=True),
                ),
                ("values", apps.core.fields.ExactJSONField(help_text="Null for a deletion.", null=True)),
                ("fingerprint", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "pending"),
                            ("approved", "approved"),
                            ("rejected", "rejected"),
                            ("expired", "expired"),
                            ("lapsed", "lapsed"),
                        ],
                        default="pending",
                    ),
                ),
                ("comment", models.TextField(blank=True, help_text="What the admin wrote, or why it lapsed.")),
                (
                    "expires_at",
                    models.DateTimeField(default=apps.access.models.proposal_expiry, verbose_name="expires"),
                ),
                (
                    "opened_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
                    ),
                ),
                (
                    "settled_by",
                    models.ForeignKey(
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
                "ordering": ["-created_at"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="opened")),
                ("settled_at", models.DateTimeField(null=True, verbose_name="settled")),
                ("name", models.CharField(max_length=100)),
                (
                    "opened_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
                    ),
                ),
                (
                    "settled_by",
                    models.ForeignKey(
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
                "verbose_name": "access review",
                "ordering": ["-created_at"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ReviewItem",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("grant_id", models.UUIDField()),
                ("grant_version", models.PositiveIntegerField()),
                ("grant", models.TextField()),
                ("terms", apps.core.fields.ExactJSONField()),
                (
                    "holders",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="The people and service accounts that it reaches.",
                        size=None,
                    ),
                ),
                ("calls", models.PositiveBigIntegerField(help_text="Null if it allows nothing.", null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("undecided", "undecided"),
                            ("changed", "changed"),
                            ("kept_by_holder", "needs another admin"),
                            ("kept", "kept"),
                            ("revoked", "revoked"),
                            ("removed", "removed"),
                        ],
                        default="undecided",
                    ),
                ),
                ("decided_at", models.DateTimeField(null=True)),
                ("comment", models.TextField(blank=True)),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="items",
                        to="access.review",
                    ),
                ),
                (
                    "seconded_by",
                    models.ForeignKey(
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
                "ordering": ["grant"],
                "constraints": [models.UniqueConstraint(fields=("review", "grant_id"), name="reviewed_once")],
            },
        ),
    ]
