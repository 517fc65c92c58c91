from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest

from apps.core.actor import Actor
from apps.notices.models import Channel
from apps.web import navigation
from apps.web.model_admin import RecordAdmin


@admin.register(Channel)
class ChannelAdmin(RecordAdmin):
    list_display = ["name", "type", "to", "address", "enabled"]
    list_filter = ["type", "enabled"]
    search_fields = ["name", "address"]
    fields = ["name", "type", "to", "address", "secret", "topics", "enabled"]
    panel = "notices/channel_panel.html"
    next_step = "People see their notices in Cortex. Add a channel to send them by e-mail, webhook or chat too."

    def panel_context(self, actor: Actor, row: Any) -> dict[str, Any]:
        return {"deliveries": row.deliveries.all()[:20]}

    def buttons(self, actor: Actor, row: Any) -> dict[str, str]:
        return {"test": "Send a test notice"} if row.enabled and row.may_be_changed_by(actor) else {}

    def do_test(self, request: HttpRequest, actor: Actor, row: Channel) -> None:
        subject = f"{actor.principal.name} tests the channel {row}"
        row.deliveries.create(workspace_id=row.workspace_id, topic="test", subject=subject, path="/notices/")
        messages.success(request, "It goes out within seconds. Load this page again to see how it fared.")


navigation.add("Connections", 80, "Notice channels", "outgoing_mail", "admin:notices_channel_changelist")
