from typing import Any

from apps.core.actor import Actor
from apps.ledger.recording import PHRASES
from apps.sources import panels
from apps.sources.models import Source, SourceVersion

PHRASES["graph.dismissed"] = "said that two entities are not duplicates"


def offer_facts(actor: Actor, source: Source, version: SourceVersion | None) -> dict[str, Any] | None:
    is_read = source.profile is not None and Source.objects.filter(Source.readable(actor), pk=source.pk).exists()
    return {} if is_read else None


for place in (panels.in_admin, panels.on_citation):
    place.append(panels.Panel("graph/_source_button.html", offer_facts, is_buttons=True))
