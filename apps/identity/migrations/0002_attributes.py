from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="principal",
            name="attributes",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="What a semantic model's row constraints compare with, such as a region.",
            ),
        ),
    ]
