"""What an agent has lately read. The ledger marks it, in the statement that records the read."""

from dataclasses import replace

from django.utils import timezone

from apps.core.actor import Actor, Reading
from apps.core.models import Exposure


def with_reading(actor: Actor) -> Actor:
    """The actor, with the most sensitive thing that still counts against it."""
    if actor.envelope or not actor.is_agent:
        return actor
    marks = Exposure.objects.filter(principal_id=actor.principal.id, until__gt=timezone.now())
    highest = marks.order_by("-sensitivity").values_list(*Reading._fields).first()
    return replace(actor, has_read=Reading(*highest) if highest else None)
