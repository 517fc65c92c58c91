import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("connectors", "0001_initial"),
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="connector",
            name="secret",
            field=models.ForeignKey(
                blank=True,
                help_text="The API key, the password or the OAuth client's secret. Changing where it is sent unbinds it.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="core.secret",
            ),
        ),
        migrations.CreateModel(
            name="TableLayout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("external_id", models.TextField()),
                ("schema_hash", models.TextField()),
                ("layout", models.JSONField()),
                ("listed_at", models.DateTimeField()),
                (
                    "connector",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="connectors.connector",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["connector", "external_id"], name="layout_by_table")],
                "constraints": [models.UniqueConstraint(fields=("connector", "schema_hash"), name="layout_once")],
            },
        ),
    ]
