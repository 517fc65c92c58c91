from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from apps.core.actor import Actor
from apps.queries.models import QueryPolicy, QueryRun, SavedQuery
from apps.web import navigation
from apps.web.model_admin import RecordAdmin, ScopedAdmin, link_column, status_column


@admin.register(QueryPolicy)
class QueryPolicyAdmin(RecordAdmin):
    list_display = ["name", link_column("connector"), "hold_above", "cost_limit", "hold_stale", "own_sql"]
    list_filter = ["hold_above", "hold_stale"]
    list_select_related = ["connector"]
    search_fields = ["name", "connector__name"]
    fields = [
        "name",
        "connector",
        "hold_above",
        "cost_limit",
        "hold_stale",
        "approval_policy",
        "own_sql",
        "keep_results",
    ]
    next_step = "Sensitive, costly and stale queries are held by default. Add a policy to change that for a warehouse."


@admin.register(QueryRun)
class QueryRunAdmin(ScopedAdmin):
    list_display = ["__str__", link_column("connector"), status_column(), "via", "sensitivity", "created_at"]
    list_filter = ["status", ("connector", admin.RelatedOnlyFieldListFilter), "created_at"]
    list_select_related = ["principal", "connector"]
    search_fields = ["principal__name", "connector__name"]
    fields = [
        *["status", "connector", "model_version", "principal", "acted_for", "via", "sensitivity"],
        *["created_at", "started_at", "finished_at", "kept_until"],
    ]
    panel = "queries/run_panel.html"
    next_step = "Queries appear here as people and agents ask for metrics. Try one under Explore."

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("result")

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        return {"run": row, "may_read": QueryRun.objects.filter(QueryRun.readable(actor), pk=row.pk).exists()}


@admin.register(SavedQuery)
class SavedQueryAdmin(RecordAdmin):
    list_display = ["title", link_column("connector"), link_column("owner"), "shared", "updated_at"]
    list_filter = ["shared"]
    list_select_related = ["connector", "owner"]
    search_fields = ["title", "owner__name"]
    fields = ["title", "shared"]
    next_step = "Save a query under Explore."

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


navigation.add("Data", 40, "Query runs", "table_view", "admin:queries_queryrun_changelist")
navigation.add("Data", 45, "Saved queries", "bookmarks", "admin:queries_savedquery_changelist")
navigation.add("Data", 50, "Query policies", "rule", "admin:queries_querypolicy_changelist")
