from uuid import UUID

from celery import shared_task

from apps.core import jobs
from apps.graph.extraction import drawing, running
from apps.sources import publishing

SLICE_SECONDS = 30


@shared_task
def extract(connector_id: str) -> None:
    """Works for a while and then queues again, so that syncs and other connectors get their turn."""
    try:
        running.catch_up(UUID(connector_id), publishing.for_a_turn(SLICE_SECONDS), wait=False)
    except publishing.TurnOver:
        running.wake(UUID(connector_id))


@shared_task
def draw(dictionary_id: str) -> None:
    drawing.draw(UUID(dictionary_id))


@jobs.sweep(every_seconds=30)
def sweep_extraction() -> None:
    for connector_id in running.behind():
        running.wake(connector_id)
    for dictionary_id in drawing.due().values_list("pk", flat=True):
        jobs.wake("apps.graph.extraction.tasks.draw", dictionary_id, "sync")
