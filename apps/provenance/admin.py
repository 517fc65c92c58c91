from typing import Any

from django.contrib import admin

from apps.provenance.models import Destination
from apps.web import navigation
from apps.web.model_admin import RecordAdmin, status_column


@admin.register(Destination)
class DestinationAdmin(RecordAdmin):
    list_display = ["name", "url", "ceiling", "behind", status_column()]
    list_filter = ["enabled"]
    search_fields = ["name", "url"]
    fields = ["name", "url", "secret", "ceiling", "enabled"]
    panel = "provenance/destination_panel.html"
    next_step = "Add a destination to send syncs and searches to a catalog that takes OpenLineage events."

    @admin.display(description="ledger events behind")
    def behind(self, row: Any) -> str:
        return f"{row.lag:,}"


navigation.add("Audit", 85, "Lineage destinations", "account_tree", "admin:provenance_destination_changelist")
