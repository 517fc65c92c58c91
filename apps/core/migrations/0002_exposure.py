from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Exposure",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "principal_id", "sensitivity", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("principal_id", models.UUIDField()),
                ("sensitivity", models.SmallIntegerField()),
                ("tool", models.TextField()),
                ("call_id", models.UUIDField()),
                ("at", models.DateTimeField()),
                ("until", models.DateTimeField()),
            ],
        ),
    ]
