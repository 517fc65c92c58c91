"""Gives committed events their positions and seals them."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.core import sql
from apps.ledger import heads, proofs
from apps.ledger.models import Seal, Unsealed

BATCH = 5000

_TAKE = f"""
    WITH taken AS (
        DELETE FROM ledger_unsealed WHERE event_id = ANY(ARRAY(
            SELECT event_id FROM ledger_unsealed WHERE workspace_id = %s ORDER BY event_id LIMIT {BATCH}))
        RETURNING event_id
    )
    SELECT {", ".join(proofs.COVERED)} FROM ledger_event
    WHERE id = ANY(ARRAY(SELECT event_id FROM taken))
      AND NOT EXISTS (SELECT FROM ledger_position WHERE event_id = ledger_event.id)
    ORDER BY at, id
"""  # noqa: S608 - column names from the model
_PLACE = """
    INSERT INTO ledger_position (event_id, workspace_id, number)
    SELECT id, %s, %s + place FROM unnest(%s::uuid[]) WITH ORDINALITY AS events (id, place)
"""


def seal_pending() -> list[Seal]:
    """Seals every event that has committed so far. Safe to run in several processes at once."""
    seals = []
    for workspace_id in Unsealed.objects.values_list("workspace_id", flat=True).distinct():
        seals += seal_workspace(workspace_id)
    return seals


def seal_workspace(workspace_id: UUID) -> list[Seal]:
    seals = []
    with sql.lock(f"seal:{workspace_id}"):
        while seal := _seal_batch(workspace_id):
            heads.write(seal)
            seals.append(seal)
            if seal.last_position - seal.first_position + 1 < BATCH:
                break
    return seals


@transaction.atomic(durable=True)
def _seal_batch(workspace_id: UUID) -> Seal | None:
    events = [dict(zip(proofs.COVERED, row, strict=True)) for row in sql.query(_TAKE, [workspace_id])]
    if not events:
        return None
    previous = _latest(workspace_id)
    start = previous.last_position if previous else 0
    sql.query(_PLACE, [workspace_id, start, [event["id"] for event in events]])
    seal = Seal(
        workspace_id=workspace_id,
        number=previous.number + 1 if previous else 1,
        at=timezone.now(),
        first_position=start + 1,
        last_position=start + len(events),
        root=proofs.merkle_root([proofs.leaf(event) for event in events]),
        previous=proofs.digest(previous) if previous else "",
    )
    proofs.sign(seal)
    seal.save()
    return seal


def _latest(workspace_id: UUID) -> Seal | None:
    """If the database has lost seals, the chain goes on from the file's, and the gap shows for ever.

    The database is ahead of the file only after a crash between the two writes.
    """
    candidates = [heads.read(workspace_id), Seal.objects.filter(workspace_id=workspace_id).first()]
    return max(filter(None, candidates), key=lambda seal: seal.number, default=None)
