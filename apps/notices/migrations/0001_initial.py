import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0002_exposure"),
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Channel",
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
                        choices=[("email", "e-mail"), ("webhook", "signed webhook"), ("chat", "chat")],
                        default="email",
                        max_length=10,
                    ),
                ),
                (
                    "to",
                    apps.core.fields.AudienceField(
                        help_text="It gets one copy of each notice for any of these people.",
                        max_length=100,
                        verbose_name="for",
                    ),
                ),
                (
                    "address",
                    models.CharField(blank=True, help_text="The e-mail address, or the webhook's URL.", max_length=500),
                ),
                (
                    "topics",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="Patterns such as approval.*. If empty, all.",
                        size=None,
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                (
                    "trusted",
                    models.BooleanField(default=False, editable=False, verbose_name="address chosen by the operator"),
                ),
                (
                    "secret",
                    models.ForeignKey(
                        blank=True,
                        help_text="For a webhook, its signing key. For chat, its Apprise URL, such as slack://A/B/C.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="channels",
                        to="core.secret",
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
                "verbose_name": "notice channel",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("topic", models.TextField()),
                ("subject", models.TextField()),
                ("path", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[("pending", "pending"), ("sent", "sent"), ("failed", "failed")], default="pending"
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="next try")),
                ("problem", models.TextField(blank=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="notices.channel"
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
                "verbose_name_plural": "deliveries",
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("topic", models.TextField()),
                ("subject", models.TextField()),
                ("path", models.TextField()),
                ("read_at", models.DateTimeField(null=True, verbose_name="read")),
                (
                    "recipient",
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
            },
        ),
        migrations.AddConstraint(
            model_name="channel",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"),
                name="notices_channel_name",
                violation_error_message="That name is already in use in this workspace.",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(condition=models.Q(("status", "pending")), fields=["due_at"], name="delivery_due"),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(fields=["recipient", "created_at"], name="notice_by_recipient"),
        ),
    ]
