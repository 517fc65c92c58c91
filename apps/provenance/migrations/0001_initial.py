import uuid

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
        ("sources", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Detainee",
            fields=[],
            options={
                "verbose_name": "source",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("sources.source",),
        ),
        migrations.CreateModel(
            name="Destination",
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
                    "url",
                    models.CharField(
                        help_text="Where events are posted, such as https://marquez.example.com/api/v1/lineage.",
                        max_length=500,
                        validators=[django.core.validators.URLValidator(["http", "https"])],
                        verbose_name="URL",
                    ),
                ),
                (
                    "ceiling",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")],
                        default=1,
                        help_text="Sources and connectors that are more sensitive than this are not named.",
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                (
                    "trusted",
                    models.BooleanField(default=False, editable=False, verbose_name="address chosen by the operator"),
                ),
                (
                    "position",
                    models.BigIntegerField(default=0, editable=False, help_text="All up to here has been delivered."),
                ),
                ("delivered_at", models.DateTimeField(editable=False, null=True, verbose_name="last delivery")),
                ("problem", models.TextField(blank=True, editable=False, verbose_name="last error")),
                ("failures", models.PositiveIntegerField(default=0, editable=False, help_text="In a row.")),
                ("retry_at", models.DateTimeField(editable=False, null=True, verbose_name="next try")),
                (
                    "secret",
                    models.ForeignKey(
                        blank=True,
                        help_text="Sent as a bearer token.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lineage_destinations",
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
                "verbose_name": "lineage destination",
                "ordering": ["name"],
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "name"),
                        name="provenance_destination_name",
                        violation_error_message="That name is already in use in this workspace.",
                    )
                ],
            },
        ),
    ]
