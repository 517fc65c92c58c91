from datetime import timedelta

from django.utils import timezone

from apps.approvals.models import Approval
from apps.notices.models import Channel


def arguments(demo):
    approval = demo.all(Approval).filter(status="pending").first()
    return {
        "approval_comment": {"approval_id": str(approval.pk), "comment": "Is there a photo?"},
        "call_resolve": {"call_id": str(approval.call_id), "took_effect": True, "comment": "It is in the books."},
    }


def furnish(demo):
    absence = {"principal": "demo-approver", "delegate": "demo-support"}
    absence |= {
        name: (timezone.now() + timedelta(days=days)).isoformat() for name, days in [("starts_at", 7), ("ends_at", 14)]
    }
    demo.rest("demo-approver", "POST", "absences/", absence).raise_for_status()
    channel = demo.get(Channel, name="finance-lead-mail")
    channel.deliveries.create(workspace=demo.workspace, topic="test", subject="A test", path="/notices/")
