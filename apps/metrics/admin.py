from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.safestring import SafeString

from apps.adapters.warehouses.config import WarehouseConfig
from apps.connectors.kinds import KINDS
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.metrics.models import ModelVersion, SemanticModel
from apps.metrics.pages import outline
from apps.web import navigation
from apps.web.members import actor_of
from apps.web.model_admin import RecordAdmin, link_column
from apps.web.templatetags.cortex import badge

State = ModelVersion.State


@admin.register(SemanticModel)
class SemanticModelAdmin(RecordAdmin):
    list_display = ["name", link_column("connector"), link_column("owner"), "approved_number", "status"]
    list_filter = [("owner", admin.RelatedOnlyFieldListFilter)]
    list_select_related = ["connector", "owner"]
    search_fields = ["name", "description", "connector__name"]
    fields = ["name", "connector", "description", "owner"]
    list_before_template = "metrics/_start.html"
    panel = "metrics/_outline.html"
    next_step = "Add a warehouse as a connector and sync it. Then draft a starter model here, or use cortex import."

    def get_queryset(self, request: HttpRequest) -> Any:
        own = ModelVersion.objects.filter(semantic_model=OuterRef("pk"))
        broken = own.filter(state=State.APPROVED).exclude(broken=[])
        return (
            super()
            .get_queryset(request)
            .annotate(is_broken=Exists(broken), has_draft=Exists(own.filter(state=State.DRAFT)))
        )

    @admin.display(description="status")
    def status(self, row: Any) -> SafeString:
        settled = "approved" if row.approved_number else "empty"
        return badge("broken" if row.is_broken else "draft" if row.has_draft else settled)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "connector":
            kwargs["queryset"] = _unmodelled(actor_of(request))
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.approved_number)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        offered = _unmodelled(actor_of(request)) if self.has_add_permission(request) else ()
        return super().changelist_view(request, {"unmodelled": offered, **(extra_context or {})})

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        return redirect(obj)

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        return outline.of(actor, row)


def _unmodelled(actor: Actor) -> QuerySet[Connector]:
    warehouses = [name for name, kind in KINDS.items() if issubclass(kind.config, WarehouseConfig)]
    return Connector.objects.visible_to(actor).filter(type__in=warehouses, semantic_model=None)


navigation.add("Data", 30, "Semantic models", "schema", "admin:metrics_semanticmodel_changelist")
