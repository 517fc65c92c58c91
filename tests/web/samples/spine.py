from apps.approvals.models import Approval
from apps.sources.models import SourceVersion

PUBLIC = {"healthz", "readyz", "api/v1/openapi.json", "login/", "welcome/<uidb64>/<token>/"}
NAMES_NO_RECORD = {"search"}


def arguments(demo):
    approval = demo.all(Approval).filter(status="pending").first()
    return {
        "search": {"query": "refund"},
        "source_read": {"version_id": str(demo.all(SourceVersion).first().pk)},
        "call_get": {"call_id": str(approval.call_id)},
        "approval_decide": {"approval_id": str(approval.pk), "decision": "approve"},
        "connector_sync": {"connector": "handbook"},
        "desk_lookup": {"order": "FH-1042"},
        "desk_refund": {"order": "FH-1042"},
    }
