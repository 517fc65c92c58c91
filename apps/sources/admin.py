from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from apps.core.actor import Actor, Sensitivity
from apps.sources import panels
from apps.sources.models import Source, SourceVersion
from apps.web import navigation
from apps.web.members import actor_of
from apps.web.model_admin import RecordAdmin, link_column, status_column


class StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(word, word) for word in ("current", "failed", "removed")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        present = queryset.filter(removed_at=None)
        return {
            "current": present.filter(problem=""),
            "failed": present.exclude(problem=""),
            "removed": queryset.exclude(removed_at=None),
        }.get(self.value() or "", queryset)


@admin.register(Source)
class SourceAdmin(RecordAdmin):
    list_display = ["external_id", link_column("connector"), "read_by", "classed_as", status_column()]
    list_filter = [("connector", admin.RelatedOnlyFieldListFilter), StatusFilter]
    list_select_related = ["connector"]
    search_fields = ["external_id", "description"]
    fields = ["connector", "external_id", "description", "inherits_readers", "readers", "sensitivity"]
    readonly_fields = ["connector", "external_id"]
    removable = False
    change_form_template = "sources/record.html"
    panel = "sources/source_panel.html"
    next_step = "Sources appear here once a folder has been added under Connectors and synced."

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    @admin.display(description="readers")
    def read_by(self, row: Any) -> str:
        return "as the connector" if row.inherits_readers else row.readers or "nobody"

    @admin.display(description="sensitivity")
    def classed_as(self, row: Source) -> str:
        return Sensitivity(row.effective_sensitivity).label

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context |= panels.draw(request, actor_of(request), Source.objects.get(pk=kwargs["obj"].pk))
        return super().render_change_form(request, context, *args, **kwargs)

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        return {"versions": SourceVersion.objects.visible_to(actor).filter(source=row).defer("text")[:20]}


navigation.add("Knowledge", 20, "Sources", "description", "admin:sources_source_changelist")
