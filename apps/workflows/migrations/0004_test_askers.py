from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0003_triggers"),
    ]

    operations = [
        migrations.AddField(
            model_name="testresult",
            name="token_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="testresult",
            name="via",
            field=models.TextField(
                choices=[
                    ("web", "web"),
                    ("rest", "REST"),
                    ("mcp", "MCP"),
                    ("operator", "command line"),
                    ("worker", "worker"),
                    ("run", "workflow run"),
                ],
                default="web",
            ),
        ),
        migrations.AlterField(
            model_name="testresult",
            name="run_id",
            field=models.UUIDField(help_text="None until its run has started.", null=True),
        ),
    ]
