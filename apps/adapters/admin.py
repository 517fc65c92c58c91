from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.adapters import removals
from apps.adapters.models import Sync
from apps.core.actor import MANAGERS, Actor
from apps.gate import calling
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
        "skipped",
    ]
    list_filter = ["status", ("connector", admin.RelatedOnlyFieldListFilter)]
    list_select_related = ["connector"]
    search_fields = ["connector__name", "error"]
    fields = ["connector", "created_at"]
    change_form_template = "adapters/sync.html"
    panel = "adapters/sync_panel.html"
    next_step = "Open a connector and choose Sync now, or wait for its schedule."

    def failures(self, row: Sync) -> int:
        return len(row.failed)

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        return {"asking": removals.asking(row.connector) if row.removal else None}

    def buttons(self, actor: Actor, row: Any) -> dict[str, str]:
        standing = row.removal and actor.has_role(MANAGERS) and removals.asking(row.connector)
        return {"remove": "Confirm the removal"} if standing and standing.removal == row.removal else {}

    def do_remove(self, request: HttpRequest, actor: Actor, row: Sync) -> HttpResponse:
        queued = calling.read(actor, "sync_confirm_removal", {"sync_id": str(row.pk)})
        return redirect("admin:adapters_sync_change", queued["sync_id"])


navigation.add("Connections", 50, "Syncs", "sync", "admin:adapters_sync_changelist")
