"""The finance lead drafts a change to the sales model, which waits for a steward's approval."""

from apps.metrics.governance import versions
from apps.metrics.models import SemanticModel
from cortex.demo.stage import APPROVER, Stage


def play(stage: Stage) -> None:
    model = SemanticModel.objects.get(workspace=stage.workspace, name="sales")
    definition = model.approved_definition
    assert definition is not None
    metrics = {metric["name"]: metric for metric in definition["metrics"]}
    metrics["refunded"]["allowed_dimensions"].append("segment")
    metrics["customer_count"]["filter"] = ["status <> 'cancelled'"]
    definition["metrics"].append({"name": "net_revenue", "expr": "revenue - refunded"})
    versions.store(stage.actor(APPROVER), model.connector, definition)
