from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.shortcuts import redirect

from apps.approvals.models import Approval, ApprovalPolicy
from apps.web import navigation
from apps.web.model_admin import RecordAdmin, ScopedAdmin, link_column, status_column


@admin.register(ApprovalPolicy)
class PolicyAdmin(RecordAdmin):
    list_display = ["name", "approvers", "quorum", "expires_after", "self_confirm"]
    list_filter = ["self_confirm"]
    search_fields = ["name"]
    fields = ["name", "approvers", "quorum", "expires_after", "self_confirm"]
    next_step = "Any one approver decides on a held call until you add a policy and choose it on a tool."


@admin.register(Approval)
class ApprovalAdmin(ScopedAdmin):
    list_display = [
        "tool",
        link_column("requester"),
        link_column("policy"),
        status_column(),
        "created_at",
        "expires_at",
    ]
    list_filter = ["status", ("requester", admin.RelatedOnlyFieldListFilter), "created_at"]
    list_select_related = ["requester", "policy"]
    search_fields = ["tool", "requester__name"]
    next_step = "A request appears here when someone calls a tool that changes something."

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        """Staff and approvers read, and decide on, the same page."""
        return redirect(self.get_object(request, object_id))


navigation.add("Inbox", 20, "All requests", "inbox", "admin:approvals_approval_changelist")
navigation.add("Access", 40, "Approval policies", "gavel", "admin:approvals_approvalpolicy_changelist")
