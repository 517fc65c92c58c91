from apps.core.actor import EVERYONE, Actor, Capability
from apps.grants.models import Grant
from apps.identity import workspaces
from apps.ledger import changes


@workspaces.furnishers.append
def grant_built_in_reads(operator: Actor) -> None:
    changes.save(operator, Grant(name="members", to=EVERYONE, allow=["*"], scopes=[Capability.READ.value]))
