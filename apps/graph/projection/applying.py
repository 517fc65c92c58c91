"""Starts, advances, rebuilds and stops each workspace's projection."""

import time
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import sql
from apps.core.actor import Actor
from apps.core.errors import Conflict
from apps.graph import store
from apps.graph.projection import admission, log, planning
from apps.graph.projection.admission import Terms
from apps.graph.projection.models import AdmittedSource, Operation, Placement, Projection
from apps.ledger.recording import Entry

if TYPE_CHECKING:
    from apps.graph.projection.target import Copy

TURN_SECONDS = 4
"""Approved calls share the workers, so a long backlog goes out in turns."""


def take_turns() -> None:
    wanted = admission.wanted()
    for workspace_id in wanted.keys() | set(Projection.objects.values_list("pk", flat=True)):
        with sql.lock(f"projection:{workspace_id}", wait=False) as ours:
            if ours:
                _take_turn(workspace_id, wanted.get(workspace_id))


def rebuild(operator: Actor) -> None:
    """The workers do the rest."""
    with sql.lock(f"projection:{operator.workspace_id}"):
        if not (projection := Projection.objects.filter(pk=operator.workspace_id).first()):
            raise Conflict("This workspace is not projected. Start Cortex with CORTEX_NEO4J_URL set.")
        _start_over(operator, projection.terms, "It was asked for.")


def _take_turn(workspace_id: UUID, terms: Terms | None) -> None:
    system, projection = Actor.system(workspace_id), Projection.objects.filter(pk=workspace_id).first()
    if not settings.CORTEX_NEO4J_URL:
        _stop(system)
        return
    from apps.graph.projection import target  # the driver is slow to import, and most instances never need it

    if terms and not (projection and projection.terms == terms):
        projection = _start_over(system, terms, "Its settings changed." if projection else "It was turned on.")
    if not projection:
        return
    if terms:
        with planning.one_moment():  # before Neo4j is tried, so that the lag counts removals during an outage
            log.review_sources(admission.reader(projection))
    try:
        with target.connected() as session:
            copy = target.Copy(session, workspace_id)
            if not terms:
                copy.clear()
                _stop(system)
            elif projection.stamp is None:
                copy.start_afresh(stamp := uuid4())
                projection.note(stamp=stamp)
                _send(projection, copy)
            elif (found := copy.stamp()) and found in (projection.stamp, projection.next_stamp):
                projection.note(stamp=found)
                _send(projection, copy)
            else:
                _start_over(system, terms, "Neo4j was wiped, or one of the two databases was restored.")
        projection.note(checked_at=timezone.now(), problem="")
    except target.Trouble as trouble:
        projection.note(checked_at=timezone.now(), problem=str(trouble))


def _send(projection: Projection, copy: "Copy") -> None:
    deadline = time.monotonic() + TURN_SECONDS
    while batch := planning.next_batch(projection):
        copy.apply(batch.steps, projection.stamp, projection.next_stamp)
        planning.finish(projection, batch)
        if time.monotonic() > deadline:
            return
    projection.note(is_building=False)


@transaction.atomic
def _start_over(actor: Actor, terms: Terms, reason: str) -> Projection:
    """No source is admitted now, so the next review logs all that there is."""
    _forget(actor.workspace_id)
    Entry(actor, "projection.started", {**terms, "reason": reason}).record()
    return Projection.objects.create(workspace_id=actor.workspace_id, terms=terms)


@transaction.atomic
def _stop(actor: Actor) -> None:
    if _forget(actor.workspace_id):
        Entry(actor, "projection.stopped").record()


def _forget(workspace_id: UUID) -> bool:
    store.take_turn(workspace_id)  # a change has either committed, or will find the projection as this leaves it
    for model in (Operation, Placement, AdmittedSource):
        model.objects.filter(projection=workspace_id).delete()
    return bool(Projection.objects.filter(pk=workspace_id).delete()[0])
