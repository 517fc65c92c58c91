import uuid

import django.core.validators
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Toolset",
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
                    "tools",
                    apps.core.fields.LinesField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="Full names or patterns, one on each line, such as search or desk_*.",
                        size=None,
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
                "ordering": ["name"],
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "name"),
                        name="toolsets_toolset_name",
                        violation_error_message="That name is already in use in this workspace.",
                    )
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="toolset",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_policy_counter",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF current_setting('cortex.raised', true) IS DISTINCT FROM\n                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN\n                UPDATE core_policycounter SET value = value + 1\n                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);\n                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="fed5fa281e73a7ab9330dec6f0028a838eff4bca",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_raise_policy_counter_ee440",
                    table="toolsets_toolset",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
