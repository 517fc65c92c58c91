import uuid

import django.contrib.postgres.fields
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
        ("graph", "0002_projection"),
        ("identity", "0001_initial"),
        ("sources", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Coverage",
            fields=[
                (
                    "connector",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="connectors.connector",
                    ),
                ),
                ("edition", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Backlog",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sources", django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), size=None)),
                (
                    "connector",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="connectors.connector",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ExtractionRun",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("revision", models.PositiveSmallIntegerField(help_text="Of the extractors.")),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="started")),
                ("ended_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="ended")),
                ("sources", models.PositiveIntegerField(default=0, verbose_name="sources read")),
                (
                    "problems",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="The first sources that were not read in full, and why.",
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
                "ordering": ["-started_at"],
            },
        ),
        migrations.CreateModel(
            name="Dictionary",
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
                    "readers",
                    apps.core.fields.AudienceListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="Who may see its names, and where they occur in documents.",
                        size=None,
                    ),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")], default=1
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        blank=True,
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
                        ],
                        help_text="Of entries that give none.",
                        max_length=20,
                    ),
                ),
                ("entries", models.JSONField(blank=True, default=list)),
                ("table", models.CharField(blank=True, help_text="Of the warehouse's approved model.", max_length=300)),
                ("name_column", models.CharField(blank=True, max_length=300)),
                (
                    "alias_columns",
                    apps.core.fields.TextListField(base_field=models.TextField(), blank=True, default=list, size=None),
                ),
                (
                    "identifier_columns",
                    apps.core.fields.TextListField(base_field=models.TextField(), blank=True, default=list, size=None),
                ),
                ("draw_at", models.DateTimeField(editable=False, null=True, verbose_name="next drawn")),
                ("held_call", models.UUIDField(editable=False, null=True)),
                (
                    "notice",
                    models.TextField(blank=True, editable=False, help_text="What there is to say of its last drawing."),
                ),
                (
                    "drawn_as",
                    models.ForeignKey(
                        blank=True,
                        help_text="Whose rights read the table.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="identity.principal",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="sources.source",
                    ),
                ),
                (
                    "warehouse",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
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
                "verbose_name_plural": "dictionaries",
                "ordering": ["name"],
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "name"),
                        name="graph_dictionary_name",
                        violation_error_message="That name is already in use in this workspace.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Linking",
            fields=[
                (
                    "source",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="sources.source",
                    ),
                ),
                ("wanted", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("declared", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                (
                    "is_stale",
                    models.BooleanField(
                        default=False, help_text="A document at one of the wanted addresses has changed."
                    ),
                ),
                (
                    "connector",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="connectors.connector",
                    ),
                ),
            ],
            options={
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(fields=["wanted"], name="linking_by_wanted"),
                    django.contrib.postgres.indexes.GinIndex(fields=["declared"], name="linking_by_declared"),
                    models.Index(condition=models.Q(("is_stale", True)), fields=["connector"], name="linking_stale"),
                ],
            },
        ),
    ]
