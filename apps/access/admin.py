from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import redirect

from apps.access.models import AccessRequest, Proposal, Review
from apps.core.actor import Role
from apps.web import navigation
from apps.web.members import actor_of
from apps.web.model_admin import ScopedAdmin, link_column, status_column


class MatterAdmin(ScopedAdmin):
    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        return redirect(self.get_object(request, object_id))


@admin.register(Proposal)
class ProposalAdmin(MatterAdmin):
    list_display = ["summary", link_column("opened_by", "proposed by"), status_column(), "created_at", "expires_at"]
    list_filter = ["status", "created_at"]
    list_select_related = ["opened_by"]
    search_fields = ["summary", "opened_by__name"]
    next_step = "Where there are several admins, a change that widens its author's own access waits here for another."


@admin.register(AccessRequest)
class AccessRequestAdmin(MatterAdmin):
    list_display = ["tool", link_column("principal", "for"), link_column("opened_by", "asked by"), status_column()]
    list_display += ["created_at"]
    list_filter = ["status", "created_at"]
    list_select_related = ["principal", "opened_by"]
    search_fields = ["tool", "principal__name", "reason"]
    next_step = "A refusal links to a page on which members ask for access. Their requests appear here."


@admin.register(Review)
class ReviewAdmin(MatterAdmin):
    list_display = ["name", link_column("opened_by"), status_column(), "created_at"]
    list_filter = ["created_at"]
    list_select_related = ["opened_by"]
    search_fields = ["name"]
    next_step = "Open a review to see who can do what and which grants are unused, and to keep or revoke each."

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request) and actor_of(request).has_role({Role.ADMIN, Role.AUDITOR})

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return redirect("start_review")


navigation.add("Inbox", 60, "Access requests", "lock_open", "admin:access_accessrequest_changelist")
navigation.add("Inbox", 70, "Proposals", "how_to_reg", "admin:access_proposal_changelist")
navigation.add("Access", 35, "Access reviews", "fact_check", "admin:access_review_changelist")
