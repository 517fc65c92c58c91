import uuid

import django.core.validators
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.core.fields
import apps.grants.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("connectors", "0001_initial"),
        ("core", "0002_exposure"),
    ]

    operations = [
        migrations.CreateModel(
            name="WriteSuspension",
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
                ("since", models.DateTimeField(auto_now_add=True)),
                ("by", models.TextField()),
                ("reason", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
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
                ("to", apps.core.fields.AudienceField(max_length=100)),
                (
                    "allow",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="Tool names or patterns, such as lookup, get_* or *.",
                        size=None,
                    ),
                ),
                (
                    "deny",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="Beats any allow, in this grant or another.",
                        size=None,
                    ),
                ),
                (
                    "scopes",
                    apps.core.fields.TextListField(
                        base_field=models.CharField(
                            choices=[("read", "read"), ("write", "write"), ("admin", "admin")], max_length=20
                        ),
                        blank=True,
                        default=apps.grants.models.read_and_write,
                        help_text="The kinds of tool that it can allow.",
                        size=None,
                    ),
                ),
                (
                    "conditions",
                    apps.core.fields.ConditionsField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="On the arguments, one on each line, such as amount <= 500. It allows only if all hold, and denies unless one is known to fail.",
                        size=None,
                    ),
                ),
                (
                    "acting_for",
                    apps.core.fields.AudienceListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="If any are named, the grant counts only for an agent that acts for one of them.",
                        size=None,
                    ),
                ),
                (
                    "sensitive_fields",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="Field names or patterns, such as email or *_phone, masked in all that the connector returns.",
                        size=None,
                    ),
                ),
                (
                    "approval_policy_id",
                    apps.core.fields.UpwardReference(
                        blank=True,
                        help_text="Holds the calls that it allows, reads too, even if another grant allows them outright.",
                        null=True,
                        verbose_name="approval policy",
                    ),
                ),
                (
                    "approval_priority",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        default=0,
                        help_text="Of several policies for one call, the highest applies; a tool's own has 0. A tie is refused.",
                    ),
                ),
                (
                    "budget_calls",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="How many calls each caller may make in the budget period, together with their agents.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                ("budget_period", models.DurationField(blank=True, null=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True, verbose_name="expires")),
                (
                    "connector",
                    models.ForeignKey(
                        blank=True,
                        help_text="With none, it allows only built-in tools, and denies on every connector.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="grants",
                        to="connectors.connector",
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
            },
        ),
        migrations.CreateModel(
            name="Spending",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "grant_id", "principal_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("principal_id", models.UUIDField()),
                ("since", models.DateTimeField()),
                ("calls", models.BigIntegerField()),
                (
                    "grant",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="grants.grant"
                    ),
                ),
            ],
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="writesuspension",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_policy_counter",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF current_setting('cortex.raised', true) IS DISTINCT FROM\n                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN\n                UPDATE core_policycounter SET value = value + 1\n                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);\n                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="13bb6b6f7a0dfb8d44eea08c468f6db092930da0",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_raise_policy_counter_e4fdd",
                    table="grants_writesuspension",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"),
                name="grants_grant_name",
                violation_error_message="That name is already in use in this workspace.",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="grant",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_policy_counter",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF current_setting('cortex.raised', true) IS DISTINCT FROM\n                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN\n                UPDATE core_policycounter SET value = value + 1\n                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);\n                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="e9ce9b1e2b18d49594485fff48725fc9968810e6",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_raise_policy_counter_443a0",
                    table="grants_grant",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
