"""The confirmation queue, and people's word on single assertions."""

from collections import defaultdict
from datetime import datetime
from typing import Literal
from uuid import UUID

from django.db.models import Q
from pydantic import BaseModel, Field

from apps.core.actor import MANAGERS, Actor
from apps.core.errors import Conflict, Denied, NotFound
from apps.core.models import Workspace
from apps.core.registry import Evidence, Output
from apps.graph import store, vocabulary
from apps.graph.correction import merging
from apps.graph.models import Assertion, Method, Status
from apps.graph.retrieval import questions
from apps.graph.retrieval.results import Fact
from apps.identity.models import Principal

Shelf = Literal["waiting", "confirmed", "rejected"]


class Candidate(BaseModel):
    assertion_id: UUID
    fact: Fact
    brings: list[str] = Field(description="The aliases and identifiers that are decided with it.")
    asserted_by: str | None = Field(description="Null if it was extracted.")
    decided_by: str | None
    decided_at: datetime | None
    obstacle: str | None = Field(description="Why you may not decide on it.")


class Queue(Output):
    candidates: list[Candidate] = Field(description="The longest waiting first, or the latest decided.")
    total: int


class Decided(Output):
    status: Status


class Judge:
    """What stands between one person and a decision on assertions that they may read."""

    def __init__(self, actor: Actor) -> None:
        self.actor, me = actor, actor.principal.id
        is_personal = Workspace.objects.filter(pk=actor.workspace_id, kind=Workspace.Kind.PERSONAL).exists()
        self.own = set() if is_personal else {me, *Principal.objects.filter(acts_for=me).values_list("pk", flat=True)}

    def obstacle(self, assertion: Assertion, *, confirm: bool) -> str | None:
        manages = self.actor.has_role(MANAGERS)
        if assertion.asserted_by in self.own:
            if assertion.method != Method.USER:
                return "Your own agent asserted this, so someone else must decide on it."
            if confirm and not manages:
                return "You asserted this, so someone else must confirm it."
        if assertion.decided_by not in (None, self.actor.principal.id) and not manages:
            return f"Someone else has {assertion.status} this. Only an admin or a steward can change that."
        return None


def queue(actor: Actor, shelf: Shelf, query: str, offset: int, limit: int) -> Queue:
    found = Assertion.objects.visible_to(actor).filter(status=shelf, retired_at=None, part_of=None)
    for word in query.split():
        found = found.filter(Q(quote__icontains=word) | Q(predicate__icontains=word) | Q(value__icontains=word))
    order = "observed_at" if shelf == "waiting" else "-decided_at"
    rows = list(found.order_by(order, "pk")[offset : offset + limit])
    described = questions.assertions(actor, [row.pk for row in rows])
    facts = {fact.evidence[0].assertion_id: fact for fact in described.facts}
    people = merging.names_of({pk for row in rows for pk in (row.asserted_by, row.decided_by)})
    judge, brought = Judge(actor), _brought(actor, rows)
    candidates = [
        Candidate(
            assertion_id=row.pk,
            fact=facts[row.pk],
            brings=brought[row.pk],
            asserted_by=people.get(row.asserted_by),
            decided_by=people.get(row.decided_by),
            decided_at=row.decided_at,
            obstacle=judge.obstacle(row, confirm=shelf != "confirmed"),
        )
        for row in rows
        if row.pk in facts
    ]
    return Queue(candidates=candidates, total=found.count()).drawn_from(described.evidence)


def decide(actor: Actor, assertion_id: UUID, *, confirm: bool) -> Decided:
    store.take_turn(actor.workspace_id)
    assertion = Assertion.objects.visible_to(actor).filter(pk=assertion_id).first()
    if assertion is None:
        raise NotFound("There is no such assertion, or you may not read its source.")
    if assertion.part_of:
        raise Conflict(f"This name came with the assertion {assertion.part_of}, and is decided with it.")
    if not confirm and assertion.predicate == vocabulary.NAME and assertion.status != Status.WAITING:
        raise Conflict("A source's facts need its name for the entity. Mark those facts wrong, or split the entity.")
    if obstacle := Judge(actor).obstacle(assertion, confirm=confirm):
        raise Denied(obstacle)
    store.decide(actor, assertion, confirm=confirm)
    evidence = Evidence(source_versions=[assertion.version_id], sensitivity=assertion.sensitivity)
    return Decided(status=Status(assertion.status)).drawn_from(evidence)


def _brought(actor: Actor, rows: list[Assertion]) -> dict[UUID | None, list[str]]:
    parts = Assertion.objects.visible_to(actor).filter(
        source__in={row.source_id for row in rows}, part_of__in=[row.pk for row in rows]
    )
    found = defaultdict(list)
    for head, value in parts.exclude(predicate=vocabulary.NAME).order_by("value").values_list("part_of", "value"):
        found[head].append(value)
    return found
