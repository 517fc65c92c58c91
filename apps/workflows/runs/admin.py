from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.shortcuts import redirect
from unfold.paginator import InfinitePaginator

from apps.core.actor import Actor
from apps.web import navigation
from apps.web.model_admin import ScopedAdmin, link_column, status_column
from apps.workflows.models import Run
from apps.workflows.runs import listing, waits


@admin.register(Run)
class RunAdmin(ScopedAdmin):
    list_display = ["version", link_column("principal"), "mode", "cause", status_column(), "created_at", "finished_at"]
    list_filter = ["status", "mode", "via", "created_at"]
    search_fields = ["workflow__name", "principal__name"]
    sortable_by = ["created_at"]
    paginator = InfinitePaginator
    show_full_result_count = False
    next_step = "Publish a workflow and start it, and its runs appear here."

    def get_queryset(self, request: HttpRequest) -> Any:
        return listing.lean(super().get_queryset(request))

    def present(self, actor: Actor, rows: list[Any]) -> None:
        waits.bring_up_to_date(rows)

    def change_view(self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None) -> Any:
        return redirect(self.get_object(request, object_id))


navigation.add("Audit", 35, "Workflow runs", "history", "admin:workflows_run_changelist")
