from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("graph", "0003_extraction"),
    ]

    operations = [
        migrations.AlterField(
            model_name="correction",
            name="kind",
            field=models.TextField(choices=[("merge", "merge"), ("split", "split"), ("dismissal", "dismissal")]),
        ),
    ]
