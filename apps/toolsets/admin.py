from fnmatch import filter as matching
from typing import Any

from django.contrib import admin

from apps.connectors.models import ToolBinding
from apps.core.actor import Actor
from apps.core.registry import BUILTINS
from apps.toolsets.models import Toolset
from apps.web import navigation
from apps.web.model_admin import RecordAdmin


@admin.register(Toolset)
class ToolsetAdmin(RecordAdmin):
    list_display = ["name", "description", "tools", "updated_at"]
    list_filter = ["updated_at"]
    search_fields = ["name", "description"]
    fields = ["name", "description", "tools"]
    panel = "toolsets/toolset_panel.html"
    next_step = "Clients choke on hundreds of tools. Add a toolset to give one job a short list at its own address."

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        bindings = ToolBinding.objects.visible_to(actor).select_related("connector")
        builtins = sorted(name for name, tool in BUILTINS.items() if not tool.people_only)
        names = builtins + [binding.name for binding in bindings]
        return {
            "builtins": list(filter(row.serves, builtins)),
            "bindings": [binding for binding in bindings if row.serves(binding.name)],
            "unmatched": [pattern for pattern in row.tools if not matching(names, pattern)],
        }


navigation.add("Connections", 30, "Toolsets", "home_repair_service", "admin:toolsets_toolset_changelist")
