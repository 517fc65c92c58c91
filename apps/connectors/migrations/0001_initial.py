import datetime
import uuid

import django.core.validators
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.connectors.models.connector
import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0002_exposure"),
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Connector",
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
                ("type", models.CharField(max_length=30)),
                ("description", models.CharField(blank=True, max_length=300)),
                ("config", models.JSONField(blank=True, default=dict)),
                (
                    "readers",
                    apps.core.fields.AudienceListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="Who may read its documents and see what its tools return.",
                        size=None,
                    ),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")], default=1
                    ),
                ),
                (
                    "ceiling",
                    models.SmallIntegerField(
                        blank=True,
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")],
                        help_text="Holds the calls of an agent that has lately read above this. If empty, the sensitivity.",
                        null=True,
                    ),
                ),
                (
                    "auth_mode",
                    models.CharField(
                        choices=[
                            ("none", "none"),
                            ("api_key", "API key"),
                            ("oauth_service", "OAuth, as a service"),
                            ("oauth_user", "OAuth, each person's own account"),
                        ],
                        default="none",
                        max_length=20,
                        verbose_name="authentication",
                    ),
                ),
                ("client_id", models.CharField(blank=True, max_length=500, verbose_name="client ID")),
                (
                    "token_url",
                    models.CharField(
                        blank=True,
                        max_length=2000,
                        validators=[apps.connectors.models.connector.validate_endpoint],
                        verbose_name="token URL",
                    ),
                ),
                (
                    "authorization_url",
                    models.CharField(
                        blank=True,
                        help_text="Where each person signs in to link their own account.",
                        max_length=2000,
                        validators=[apps.connectors.models.connector.validate_endpoint],
                        verbose_name="authorization URL",
                    ),
                ),
                (
                    "scopes",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="The OAuth scopes to ask for.",
                        size=None,
                    ),
                ),
                (
                    "enabled",
                    models.BooleanField(default=True, help_text="When off, it is not synced, searched or called."),
                ),
                (
                    "reads_enabled",
                    models.BooleanField(
                        default=True, help_text="When off, its read tools are refused.", verbose_name="allow reads"
                    ),
                ),
                (
                    "writes_enabled",
                    models.BooleanField(
                        default=True,
                        help_text="When off, its other tools are refused, approved calls too.",
                        verbose_name="allow writes",
                    ),
                ),
                (
                    "sync_every",
                    models.DurationField(
                        default=datetime.timedelta(seconds=900),
                        validators=[django.core.validators.MinValueValidator(datetime.timedelta(seconds=60))],
                    ),
                ),
                (
                    "trusted",
                    models.BooleanField(default=False, editable=False, verbose_name="address chosen by the operator"),
                ),
                (
                    "token_url_trusted",
                    models.BooleanField(default=False, editable=False, verbose_name="token URL chosen by the operator"),
                ),
                ("cursors", models.JSONField(default=dict, editable=False)),
                ("credential_refused", models.BooleanField(default=False, editable=False)),
                ("backoff_until", models.DateTimeField(editable=False, null=True, verbose_name="rate limited until")),
                (
                    "health",
                    models.CharField(
                        choices=[("unknown", "not checked"), ("healthy", "healthy"), ("down", "down")],
                        default="unknown",
                        editable=False,
                        max_length=10,
                    ),
                ),
                ("problem", models.TextField(blank=True, editable=False)),
                ("checked_at", models.DateTimeField(editable=False, null=True, verbose_name="last checked")),
                ("synced_at", models.DateTimeField(editable=False, null=True, verbose_name="last synced")),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        help_text="Reviews its tools, and is told when they change. With none, stewards and admins are told.",
                        limit_choices_to={"kind": "user"},
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
                    ),
                ),
                (
                    "secret",
                    models.ForeignKey(
                        blank=True,
                        help_text="The API key, or the OAuth client's secret. Changing where it is sent unbinds it.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="core.secret",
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
            name="SecretUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "connector",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="connectors.connector"
                    ),
                ),
                (
                    "secret",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.secret"),
                ),
            ],
            options={
                "verbose_name_plural": "connectors",
            },
        ),
        migrations.AddField(
            model_name="connector",
            name="secrets_in_use",
            field=models.ManyToManyField(
                editable=False, related_name="connectors", through="connectors.SecretUse", to="core.secret"
            ),
        ),
        migrations.CreateModel(
            name="ToolBinding",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="updated")),
                ("version", models.PositiveIntegerField(default=1)),
                ("upstream_name", models.CharField(max_length=200)),
                ("name", models.TextField(editable=False)),
                (
                    "capability",
                    models.CharField(
                        choices=[("read", "read"), ("write", "write"), ("admin", "admin")],
                        default="write",
                        help_text="All but reads wait for a person.",
                        max_length=10,
                    ),
                ),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        blank=True,
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")],
                        help_text="Counts only if it is above the connector's.",
                        null=True,
                    ),
                ),
                (
                    "source_types",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="The kinds of record that it reads or changes, such as order or ticket.",
                        size=None,
                    ),
                ),
                (
                    "approval_policy_id",
                    apps.core.fields.UpwardReference(
                        blank=True,
                        help_text="With none, any one approver decides.",
                        null=True,
                        verbose_name="approval policy",
                    ),
                ),
                (
                    "idempotent",
                    models.BooleanField(
                        default=False, help_text="Safe to send again, with the same key, if its outcome is lost."
                    ),
                ),
                (
                    "timeout_seconds",
                    models.PositiveSmallIntegerField(
                        default=30,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(600),
                        ],
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                (
                    "summary",
                    models.CharField(
                        blank=True,
                        help_text="A line for approvers, such as: Refund {amount} euros of {order}.",
                        max_length=300,
                    ),
                ),
                (
                    "context_tool",
                    models.CharField(
                        blank=True,
                        help_text="A read tool of this connector that Cortex runs to show approvers the facts.",
                        max_length=200,
                    ),
                ),
                (
                    "context_arguments",
                    apps.core.fields.LinesField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="One on each line, as ITS_ARGUMENT = THIS_ARGUMENT. If empty, those of the same name.",
                        size=None,
                    ),
                ),
                (
                    "accepted",
                    apps.core.fields.ExactJSONField(editable=False, null=True, verbose_name="accepted definition"),
                ),
                (
                    "offered",
                    apps.core.fields.ExactJSONField(editable=False, null=True, verbose_name="definition upstream"),
                ),
                ("problem", models.TextField(blank=True, editable=False)),
                (
                    "connector",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tools", to="connectors.connector"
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
                "verbose_name": "tool",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="HealthCheck",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("first_seen_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField(db_index=True)),
                ("findings", models.JSONField(help_text="Each has a check, whether it passed, and a detail.")),
                (
                    "connector",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checks",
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
                "ordering": ["-first_seen_at"],
                "indexes": [models.Index(fields=["connector", "first_seen_at"], name="check_by_connector")],
            },
        ),
        migrations.CreateModel(
            name="LinkedAccount",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="linked")),
                ("audience", models.TextField(help_text="The connector's, when it was linked.")),
                ("ciphertext", models.BinaryField()),
                (
                    "renewing_until",
                    models.DateTimeField(help_text="Until then, one process is renewing its tokens.", null=True),
                ),
                (
                    "connector",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="accounts",
                        to="connectors.connector",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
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
                "ordering": ["-created_at"],
                "constraints": [models.UniqueConstraint(fields=("connector", "person"), name="account_once")],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="linkedaccount",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_policy_counter",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF current_setting('cortex.raised', true) IS DISTINCT FROM\n                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN\n                UPDATE core_policycounter SET value = value + 1\n                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);\n                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="42fec89d02263705494e9c43ce179967089f17be",
                    operation='INSERT OR UPDATE OF "audience" OR DELETE',
                    pgid="pgtrigger_raise_policy_counter_c7551",
                    table="connectors_linkedaccount",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="connector",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"),
                name="connectors_connector_name",
                violation_error_message="That name is already in use in this workspace.",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="connector",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_policy_counter",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF current_setting('cortex.raised', true) IS DISTINCT FROM\n                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN\n                UPDATE core_policycounter SET value = value + 1\n                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);\n                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="9ee8d78d25638da3ce081d710d53c88a1f398c11",
                    operation='INSERT OR UPDATE OF "version" OR DELETE',
                    pgid="pgtrigger_raise_policy_counter_a5daa",
                    table="connectors_connector",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="toolbinding",
            constraint=models.UniqueConstraint(fields=("connector", "upstream_name"), name="binding_once"),
        ),
        migrations.AddConstraint(
            model_name="toolbinding",
            constraint=models.UniqueConstraint(fields=("workspace", "name"), name="binding_name"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="toolbinding",
            trigger=pgtrigger.compiler.Trigger(
                name="raise_policy_counter",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF current_setting('cortex.raised', true) IS DISTINCT FROM\n                    COALESCE(NEW.workspace_id, OLD.workspace_id)::text THEN\n                UPDATE core_policycounter SET value = value + 1\n                WHERE workspace_id = COALESCE(NEW.workspace_id, OLD.workspace_id);\n                PERFORM set_config('cortex.raised', COALESCE(NEW.workspace_id, OLD.workspace_id)::text, true);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="7dffdac7d4d1be0422303fee8270cab800bff954",
                    operation="INSERT OR UPDATE OR DELETE",
                    pgid="pgtrigger_raise_policy_counter_21672",
                    table="connectors_toolbinding",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
