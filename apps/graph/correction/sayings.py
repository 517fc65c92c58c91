"""What the graph has from one source, for a person to check against its text."""

from uuid import UUID

from django.db.models import Q
from pydantic import Field

from apps.core.actor import Actor
from apps.core.errors import NotFound
from apps.core.registry import Output
from apps.graph import vocabulary
from apps.graph.models import Assertion
from apps.graph.retrieval import questions
from apps.graph.retrieval.results import Fact
from apps.sources.models import Source


class Sayings(Output):
    external_id: str
    facts: list[Fact] = Field(description="One for each assertion, served or not, in the order of the text.")
    total: int


def of_source(actor: Actor, source_id: UUID, offset: int, limit: int) -> Sayings:
    source = Source.objects.filter(Source.readable(actor), pk=source_id).first()
    if source is None:
        raise NotFound("There is no such source, or you may not read it.")
    said = Assertion.objects.visible_to(actor).filter(~Q(predicate=vocabulary.NAME), source=source, retired_at=None)
    ids = said.order_by("start", "predicate", "pk").values_list("pk", flat=True)[offset : offset + limit]
    found = questions.assertions(actor, list(ids))
    return Sayings(external_id=source.external_id, facts=found.facts, total=said.count()).drawn_from(found.evidence)
