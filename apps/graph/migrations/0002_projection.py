import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
        ("graph", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Projection",
            fields=[
                (
                    "workspace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="core.workspace",
                    ),
                ),
                ("terms", models.JSONField(help_text="Where it goes and what may go there: see `admission.Terms`.")),
                (
                    "merges",
                    models.JSONField(
                        default=list, help_text="Pairs of an entity's number and the one that it is shown as."
                    ),
                ),
                (
                    "stamp",
                    models.UUIDField(
                        help_text="Of the last batch that Neo4j took. Null until it has been cleared.", null=True
                    ),
                ),
                (
                    "next_stamp",
                    models.UUIDField(help_text="Of the batch after that, which Neo4j may have taken too.", null=True),
                ),
                ("is_building", models.BooleanField(default=True)),
                ("checked_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("applied_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="AdmittedSource",
            fields=[
                ("source_id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "projection",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="graph.projection",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("assertion_id", models.UUIDField(db_index=True)),
                ("subject", models.BigIntegerField(help_text="After splits and before merges.")),
                ("head", models.BigIntegerField()),
                ("tail", models.BigIntegerField(null=True)),
                (
                    "is_naming",
                    models.BooleanField(help_text="It is a property of the head's node, and not a relationship."),
                ),
                (
                    "projection",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="graph.projection",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["head", "is_naming"], name="placement_by_head"),
                    models.Index(
                        condition=models.Q(("tail__isnull", False)), fields=["tail"], name="placement_by_tail"
                    ),
                    models.Index(
                        condition=models.Q(("is_naming", True)), fields=["subject"], name="placement_by_named"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Operation",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("assertion_id", models.UUIDField()),
                (
                    "can_wait",
                    models.BooleanField(
                        help_text="False for what has become too sensitive, which goes ahead of a backlog."
                    ),
                ),
                ("logged_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "projection",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="graph.projection",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["projection", "can_wait", "id"], name="operation_in_order")],
            },
        ),
    ]
