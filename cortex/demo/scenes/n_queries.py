"""Finance asks for a few metrics and saves one question. A query of customers' addresses is rejected."""

from apps.connectors.models import Connector
from apps.gate.attempts import Held
from apps.ledger import changes
from apps.queries.models import SavedQuery
from cortex.demo.stage import APPROVER, Stage

TITLE = "Monthly revenue by region"
MONTHLY = {"metrics": ["revenue"], "group_by": ["metric_time__month", "region"]}


def play(stage: Stage) -> None:
    if SavedQuery.objects.filter(workspace=stage.workspace, title=TITLE).exists():
        return
    stage.call(APPROVER, "metric_query", **MONTHLY)
    stage.call("demo-north", "metric_query", metrics=["revenue", "order_count"], group_by=["channel"])
    held = stage.call("demo-admin", "metric_query", metrics=["revenue"], group_by=["email"], order_by=["-revenue"])
    if isinstance(held, Held):
        comment = "Group by segment instead: the report needs no addresses."
        stage.call(APPROVER, "approval_decide", approval_id=str(held.approval_id), decision="reject", comment=comment)
    warehouse = Connector.objects.get(workspace=stage.workspace, name="warehouse")
    changes.save(stage.actor(APPROVER), SavedQuery(title=TITLE, connector=warehouse, query=MONTHLY, shared=True))
