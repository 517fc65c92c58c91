from django.contrib import admin

from apps.adapters.models import Sync
from apps.web import navigation
from apps.web.model_admin import ScopedAdmin, link_column, status_column


@admin.register(Sync)
class SyncAdmin(ScopedAdmin):
    list_display = [
        "created_at",
        link_column("connector"),
        status_column(),
        "added",
        "updated",
        "removed",
        "failures",
    ]
    list_filter = ["status", ("connector", admin.RelatedOnlyFieldListFilter)]
    list_select_related = ["connector"]
    search_fields = ["connector__name", "error"]
    fields = ["connector", "created_at"]
    panel = "adapters/sync_panel.html"
    next_step = "Open a connector and choose Sync now, or wait for its schedule."

    def failures(self, row: Sync) -> int:
        return len(row.failed)


navigation.add("Connections", 50, "Syncs", "sync", "admin:adapters_sync_changelist")
