from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("adapters", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="sync",
            name="confirmed",
            field=models.TextField(blank=True, help_text="The fingerprint of a removal that it need not ask about."),
        ),
        migrations.AddField(
            model_name="sync",
            name="in_hand",
            field=models.JSONField(default=list, help_text="The first and the last of the items that are being read."),
        ),
        migrations.AddField(
            model_name="sync",
            name="removal",
            field=models.JSONField(
                help_text="What it would have removed, and asks about: `count`, `of`, `examples`.", null=True
            ),
        ),
        migrations.AddField(
            model_name="sync",
            name="skip_reasons",
            field=models.JSONField(default=list, help_text="Each with its count and an example."),
        ),
        migrations.AddField(
            model_name="sync",
            name="skipped",
            field=models.PositiveIntegerField(default=0, help_text="Items of a kind that Cortex does not read."),
        ),
        migrations.AddField(
            model_name="sync",
            name="tries_alone",
            field=models.PositiveSmallIntegerField(default=0, help_text="Of the one item in hand, after a crash."),
        ),
    ]
