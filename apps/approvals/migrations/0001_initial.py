import datetime
import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("connectors", "0001_initial"),
        ("core", "0002_exposure"),
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Absence",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="updated")),
                ("version", models.PositiveIntegerField(default=1)),
                ("starts_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="from")),
                ("ends_at", models.DateTimeField(verbose_name="until")),
                (
                    "delegate",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
                    ),
                ),
                (
                    "principal",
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
                "ordering": ["-starts_at"],
            },
        ),
        migrations.CreateModel(
            name="ApprovalPolicy",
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
                (
                    "approvers",
                    apps.core.fields.AudienceListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="The people among these decide. If empty, those with the approver role.",
                        size=None,
                    ),
                ),
                (
                    "quorum",
                    models.PositiveSmallIntegerField(
                        default=1,
                        help_text="How many must approve. One rejection is final.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(20),
                        ],
                    ),
                ),
                ("expires_after", models.DurationField(default=datetime.timedelta(days=3))),
                (
                    "self_confirm",
                    models.BooleanField(
                        default=False,
                        help_text="For low-risk writes only.",
                        verbose_name="a person may confirm their own agent's calls",
                    ),
                ),
                (
                    "unattended",
                    models.BooleanField(
                        default=False,
                        help_text="Those that no rule matches run at once.",
                        verbose_name="let calls through unattended",
                    ),
                ),
                (
                    "bulk",
                    models.BooleanField(
                        default=False,
                        help_text="Several can be decided from the queue.",
                        verbose_name="allow bulk triage",
                    ),
                ),
                (
                    "remind_every",
                    models.DurationField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(datetime.timedelta(seconds=60))],
                    ),
                ),
                ("escalate_after", models.DurationField(blank=True, null=True)),
                (
                    "escalate_to",
                    apps.core.fields.AudienceListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="After that time, these may decide too.",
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
                "verbose_name_plural": "approval policies",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="asked")),
                ("call_id", models.UUIDField(unique=True)),
                (
                    "via",
                    models.TextField(
                        choices=[
                            ("web", "web"),
                            ("rest", "REST"),
                            ("mcp", "MCP"),
                            ("operator", "command line"),
                            ("worker", "worker"),
                        ]
                    ),
                ),
                ("tool", models.TextField()),
                ("definition", apps.core.fields.ExactJSONField()),
                ("arguments", apps.core.fields.ExactJSONField()),
                ("fingerprint", models.TextField(help_text="Of the tool's definition, its address and the arguments.")),
                (
                    "sensitivity",
                    models.SmallIntegerField(
                        choices=[(0, "public"), (1, "internal"), (2, "confidential"), (3, "restricted")]
                    ),
                ),
                ("reason", models.TextField(verbose_name="why it was held")),
                ("needs", models.JSONField(default=list, help_text="All must be met.")),
                (
                    "approvers",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="The keys of all its needs.",
                        size=None,
                    ),
                ),
                (
                    "roles",
                    apps.core.fields.TextListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="For a change to Cortex itself: a decider must have one of these too.",
                        size=None,
                    ),
                ),
                ("self_confirm", models.BooleanField(default=False)),
                ("needs_person", models.BooleanField(default=False)),
                ("shortage", models.TextField(blank=True, help_text="Why it cannot be approved as things stand.")),
                ("summary", models.TextField(blank=True)),
                (
                    "context",
                    apps.core.fields.ExactJSONField(help_text="What the binding's context tool answered.", null=True),
                ),
                ("context_due", models.BooleanField(default=False)),
                (
                    "editors",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), default=list, help_text="Those whose edits led to it.", size=None
                    ),
                ),
                ("traceparent", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "pending"),
                            ("approved", "approved"),
                            ("rejected", "rejected"),
                            ("expired", "expired"),
                            ("lapsed", "lapsed"),
                        ],
                        default="pending",
                    ),
                ),
                ("note", models.TextField(blank=True, help_text="Why it lapsed.")),
                ("expires_at", models.DateTimeField(verbose_name="expires")),
                ("reminded_at", models.DateTimeField(null=True, verbose_name="reminded")),
                ("escalated_at", models.DateTimeField(null=True, verbose_name="escalated")),
                ("settled_at", models.DateTimeField(null=True, verbose_name="settled")),
                ("used_at", models.DateTimeField(null=True, verbose_name="used")),
                (
                    "acted_for",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
                    ),
                ),
                (
                    "connector",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="connectors.connector",
                    ),
                ),
                (
                    "replaces",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replaced_by",
                        to="approvals.approval",
                    ),
                ),
                (
                    "requester",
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
                (
                    "policy",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approvalpolicy",
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="ApprovalRule",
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
                (
                    "place",
                    models.PositiveSmallIntegerField(default=1, help_text="Rules are tried from the lowest place up."),
                ),
                (
                    "when",
                    apps.core.fields.ConditionsField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="One on each line, such as: amount > 500. All must hold.",
                        size=None,
                    ),
                ),
                (
                    "total_of",
                    models.CharField(
                        blank=True,
                        help_text="The argument to add up, such as amount.",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[\\w-]+(\\.[\\w-]+)*\\Z", "Give one argument's name, such as amount."
                            )
                        ],
                    ),
                ),
                (
                    "total_over",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        help_text="The rule matches a call that takes the total above this.",
                        max_digits=15,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                ("total_within", models.DurationField(blank=True, null=True)),
                (
                    "total_per",
                    models.CharField(
                        default="caller",
                        help_text="The word caller, or an argument such as order: each of its values has its own total.",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[\\w-]+(\\.[\\w-]+)*\\Z", "Give one argument's name, such as amount."
                            )
                        ],
                    ),
                ),
                (
                    "approvers",
                    apps.core.fields.AudienceListField(
                        base_field=models.TextField(),
                        blank=True,
                        default=list,
                        help_text="If empty, the policy's.",
                        size=None,
                    ),
                ),
                (
                    "quorum",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="If empty, the policy's.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(20),
                        ],
                    ),
                ),
                ("unattended", models.BooleanField(default=False, verbose_name="let the call through unattended")),
                (
                    "policy",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rules", to="approvals.approvalpolicy"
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
                "ordering": ["policy_id", "place", "name"],
            },
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "approval",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="comments", to="approvals.approval"
                    ),
                ),
                (
                    "author",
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
                "ordering": ["at"],
            },
        ),
        migrations.CreateModel(
            name="Vote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("decision", models.TextField(choices=[("approve", "approved"), ("reject", "rejected")])),
                ("comment", models.TextField(blank=True)),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "approval",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="votes",
                        to="approvals.approval",
                    ),
                ),
                (
                    "approver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
                    ),
                ),
                (
                    "on_behalf_of",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="identity.principal",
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
                "ordering": ["at"],
            },
        ),
        migrations.AddConstraint(
            model_name="approvalpolicy",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"),
                name="approvals_approvalpolicy_name",
                violation_error_message="That name is already in use in this workspace.",
            ),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["workspace", "created_at"], name="approval_by_time"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["expires_at"], name="approval_pending"
            ),
        ),
        migrations.AddConstraint(
            model_name="approvalrule",
            constraint=models.UniqueConstraint(
                fields=("policy", "name"),
                name="approval_rule_name",
                violation_error_message="The policy has a rule of that name already.",
            ),
        ),
        migrations.AddConstraint(
            model_name="vote",
            constraint=models.UniqueConstraint(fields=("approval", "approver"), name="vote_once"),
        ),
    ]
