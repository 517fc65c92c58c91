"""The sidebar, which follows the work and not the list of apps."""

from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse

from apps.core.actor import STAFF
from apps.web import members


class Entry(NamedTuple):
    title: str
    icon: str
    view: str

    @property
    def is_for_staff(self) -> bool:
        return self.view.startswith("admin:")


SECTIONS = {
    "": [Entry("Dashboard", "space_dashboard", "admin:index")],
    "Inbox": [
        Entry("Approvals", "approval", "approvals"),
        Entry("All requests", "inbox", "admin:approvals_approval_changelist"),
    ],
    "Knowledge": [
        Entry("Search", "search", "search"),
        Entry("Sources", "description", "admin:sources_source_changelist"),
    ],
    "Connections": [
        Entry("Connectors", "cable", "admin:connectors_connector_changelist"),
        Entry("Tools", "build", "admin:connectors_toolbinding_changelist"),
        Entry("Syncs", "sync", "admin:adapters_sync_changelist"),
    ],
    "Access": [
        Entry("Principals", "person", "admin:identity_principal_changelist"),
        Entry("Groups", "group", "admin:identity_group_changelist"),
        Entry("Grants", "key", "admin:grants_grant_changelist"),
        Entry("Approval policies", "gavel", "admin:approvals_approvalpolicy_changelist"),
        Entry("Tokens", "token", "admin:identity_token_changelist"),
        Entry("Secrets", "lock", "admin:core_secret_changelist"),
    ],
    "Audit": [
        Entry("Live activity", "bolt", "admin:activity"),
        Entry("Events", "receipt_long", "admin:ledger_event_changelist"),
        Entry("Held calls", "pause_circle", "admin:gate_call_changelist"),
        Entry("Seals", "verified", "admin:ledger_seal_changelist"),
    ],
    "You": [Entry("My tokens", "passkey", "tokens"), Entry("Workspaces", "domain", "workspaces")],
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    actor = members.find_actor(request)

    def is_offered(entry: Entry) -> bool:
        return (actor.has_role(STAFF) or not entry.is_for_staff) if actor else entry.view == "workspaces"

    links = {entry: reverse(entry.view) for entries in SECTIONS.values() for entry in entries if is_offered(entry)}
    nearest = max((link for link in links.values() if request.path.startswith(link)), key=len, default=None)
    return [
        {
            "title": title,
            "items": [
                {
                    "title": entry.title,
                    "icon": entry.icon,
                    "link": links[entry],
                    "active": links[entry] == nearest,
                }
                for entry in entries
                if entry in links
            ],
        }
        for title, entries in SECTIONS.items()
    ]
