import uuid

import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
        ("identity", "0001_initial"),
        ("workflows", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="TestResult",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                (
                    "created_at",
                    models.DateTimeField(
                        help_text="The same for the tests that were asked for together.", verbose_name="asked"
                    ),
                ),
                ("name", models.TextField()),
                ("run_id", models.UUIDField(help_text="None if its run could not start.", null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[("running", "running"), ("passed", "passed"), ("failed", "failed")], default="running"
                    ),
                ),
                (
                    "failures",
                    apps.core.fields.ExactJSONField(
                        default=list, help_text="How the run differed from what the test expects."
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at", "name"],
            },
        ),
        migrations.AddField(
            model_name="workflowversion",
            name="author",
            field=models.TextField(blank=True, help_text="Who published it, or whose agent did."),
        ),
        migrations.AddField(
            model_name="workflowversion",
            name="author_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="workflowversion",
            name="comment",
            field=models.TextField(blank=True, help_text="Of whoever decided."),
        ),
        migrations.AddField(
            model_name="workflowversion",
            name="decided_at",
            field=models.DateTimeField(null=True, verbose_name="decided"),
        ),
        migrations.AddField(
            model_name="workflowversion",
            name="decided_by",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="workflowversion",
            name="held_because",
            field=models.TextField(blank=True, help_text="Why it needs a second person."),
        ),
        migrations.AlterField(
            model_name="workflow",
            name="owner",
            field=models.ForeignKey(
                blank=True,
                help_text="Edits and publishes it, as stewards do.",
                limit_choices_to={"kind": "user"},
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="identity.principal",
            ),
        ),
        migrations.AlterField(
            model_name="workflowversion",
            name="status",
            field=models.TextField(
                choices=[
                    ("trial", "trial"),
                    ("pending", "pending"),
                    ("published", "published"),
                    ("rejected", "rejected"),
                    ("withdrawn", "withdrawn"),
                ]
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="workflowversion",
            trigger=pgtrigger.compiler.Trigger(
                name="immutable",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."workflow_id" IS DISTINCT FROM (NEW."workflow_id") OR OLD."number" IS DISTINCT FROM (NEW."number") OR OLD."definition" IS DISTINCT FROM (NEW."definition") OR OLD."author" IS DISTINCT FROM (NEW."author") OR OLD."author_id" IS DISTINCT FROM (NEW."author_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="45f550f9cf1a5d94b45ca4d76cddefd13605870c",
                    operation="UPDATE",
                    pgid="pgtrigger_immutable_4bc28",
                    table="workflows_workflowversion",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="workflowversion",
            trigger=pgtrigger.compiler.Trigger(
                name="decided_once",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (NOT (OLD.\"status\" = 'pending'))",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="1b2896238fe747ddc0cf49a9a612aab45a7acf51",
                    operation="UPDATE",
                    pgid="pgtrigger_decided_once_1e596",
                    table="workflows_workflowversion",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="workflowversion",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.\"status\" = 'published')",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="bda7d0d8f559c79c2095d2d1331625eb39f0944a",
                    operation="DELETE",
                    pgid="pgtrigger_kept_1b617",
                    table="workflows_workflowversion",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="workflowversion",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "pending")), fields=("workflow",), name="one_pending_version"
            ),
        ),
        migrations.AddField(
            model_name="testresult",
            name="asked_by",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.principal"
            ),
        ),
        migrations.AddField(
            model_name="testresult",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="test_results", to="workflows.workflowversion"
            ),
        ),
        migrations.AddField(
            model_name="testresult",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="core.workspace",
            ),
        ),
        migrations.AddIndex(
            model_name="testresult",
            index=models.Index(condition=models.Q(("status", "running")), fields=["created_at"], name="test_running"),
        ),
    ]
