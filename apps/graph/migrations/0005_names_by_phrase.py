from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
        ("graph", "0004_dismissals"),
        ("sources", "0001_initial"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="assertion",
            index=models.Index(
                models.Func("words", function="hashtext"),
                condition=models.Q(("predicate__in", ("name", "alias", "identifier")), ("retired_at", None)),
                name="assertion_by_phrase",
            ),
        ),
    ]
