import django.contrib.postgres.fields
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gate", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="acted_as",
            field=models.TextField(help_text="Who the outside system takes the caller to be.", null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="evidence",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                default=list,
                help_text="The source versions that its caller named.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="evidence_at",
            field=models.DateTimeField(
                default=django.utils.timezone.now, help_text="It relies on what its caller had by this time."
            ),
        ),
    ]
