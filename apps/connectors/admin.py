import difflib
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from apps.connectors import catalog, config_forms
from apps.connectors.kinds import KINDS, Kind
from apps.connectors.models import Connector, ToolBinding
from apps.core.actor import Actor
from apps.gate import calling
from apps.web import navigation
from apps.web.model_admin import RecordAdmin, link_column, status_column
from apps.web.pages import page
from apps.web.templatetags.cortex import raw_json


@admin.register(Connector)
class ConnectorAdmin(RecordAdmin):
    list_display = [
        "name",
        "kind_label",
        "readers",
        "sensitivity",
        status_column("health"),
        "synced_at",
        "enabled",
    ]
    list_filter = ["type", "health", "sensitivity", "enabled"]
    search_fields = ["name", "description"]
    panel = "connectors/connector_panel.html"
    next_step = "Add a folder of documents or an MCP server, and say who may read from it."

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        if self.has_add_permission(request) and request.GET.get("type") not in KINDS:
            return page(request, "connectors/choose_type.html", "Add a connector", kinds=KINDS.values())
        return super().add_view(request, form_url, extra_context)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        kind = _kind(request, obj)
        settings = list(config_forms.fields_for(kind.config, {})) if self.has_change_permission(request) else []
        secret = ["secret"] if kind.takes_secret else []
        return ["name", "description", *settings, *secret, "readers", "sensitivity", "ceiling", "sync_every", "enabled"]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        declared = config_forms.fields_for(_kind(request, obj).config, obj.config if obj else {})
        return super().get_form(request, obj, change, **kwargs | {"form": type("Form", (self.form,), declared)})

    def store(self, request: HttpRequest, record: Any, form: Any, relations: dict[str, Any]) -> None:
        record.type = record.type or request.GET["type"]
        record.config = config_forms.settings_from(form, record.config)
        chosen = record.secret
        super().store(request, record, form, relations)
        if chosen and not record.secret:
            self.message_user(request, f"The address changed, so the secret {chosen} was unbound.", "warning")

    @admin.display(description="type", ordering="type")
    def kind_label(self, row: Connector) -> str:
        return row.kind.label

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        return {
            "address": Connector.objects.get(pk=row.pk).settings.address,  # as saved, whatever a refused form holds
            "tools": row.tools.all(),
            "syncs": row.syncs.all()[:5],
            "grants": row.grants.all()[:50],
            "source_count": row.sources.filter(removed_at=None).count(),
        }

    def buttons(self, actor: Actor, row: Any) -> dict[str, str]:
        return {"sync": "Sync now"} if row.may_be_changed_by(actor) else {}

    def do_sync(self, request: HttpRequest, actor: Actor, row: Connector) -> None:
        calling.call(actor, "connector_sync", {"connector": row.name})


@admin.register(ToolBinding)
class BindingAdmin(RecordAdmin):
    list_display = [
        "name",
        link_column("connector"),
        "capability",
        "approval_policy_id",
        "idempotent",
        status_column(),
    ]
    list_filter = [("connector", admin.RelatedOnlyFieldListFilter), "capability", "enabled"]
    list_select_related = ["connector"]
    search_fields = ["name", "upstream_name"]
    fields = [
        *["connector", "upstream_name", "capability", "approval_policy_id", "sensitivity"],
        *["timeout_seconds", "idempotent", "enabled", "summary", "context_tool", "context_arguments"],
    ]
    panel = "connectors/binding_panel.html"
    next_step = "Tools appear here when you add an MCP server under Connectors."

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        if row.status != "changed":
            return {}
        before, after = (raw_json(definition).splitlines() for definition in (row.accepted, row.offered))
        return {"difference": list(difflib.unified_diff(before, after, lineterm=""))[3:]}

    def buttons(self, actor: Actor, row: Any) -> dict[str, str]:
        reviewable = row.status in {"new", "changed"} and row.may_be_changed_by(actor)
        return {"accept": "Accept this definition"} if reviewable else {}

    def do_accept(self, request: HttpRequest, actor: Actor, row: ToolBinding) -> None:
        catalog.accept(actor, row, row.version)
        self.message_user(request, f"The definition of {row} is accepted.")


def _kind(request: HttpRequest, connector: Connector | None) -> Kind:
    return connector.kind if connector else KINDS[request.GET["type"]]


navigation.add("Connections", 10, "Connectors", "cable", "admin:connectors_connector_changelist")
navigation.add("Connections", 20, "Tools", "build", "admin:connectors_toolbinding_changelist")
