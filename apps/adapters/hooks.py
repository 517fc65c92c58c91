from apps.adapters import files, mcp, scheduling
from apps.connectors.kinds import KINDS
from apps.connectors.models import on_address_set

KINDS.update({kind.name: kind for kind in (files.KIND, mcp.KIND)})
on_address_set.append(scheduling.follow_new_address)
