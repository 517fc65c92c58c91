from apps.adapters import files, mcp, openapi, scheduling
from apps.connectors.kinds import KINDS
from apps.connectors.models import on_address_set
from apps.ledger.recording import PHRASES

PHRASES |= {
    "sync.succeeded": "synced {name}",
    "sync.failed": "could not finish syncing {name}",
}

KINDS.update({kind.name: kind for kind in (files.KIND, mcp.KIND, openapi.KIND)})
on_address_set.append(scheduling.follow_new_address)
