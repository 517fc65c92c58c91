from uuid import UUID

from celery import shared_task

from apps.core import jobs
from apps.search import indexing, segment_files
from apps.sources import publishing

SLICE_SECONDS = 30


@shared_task
def catch_up(connector_id: str) -> None:
    """Works for a while and then queues again, so that syncs and other connectors get their turn."""
    try:
        indexing.catch_up(UUID(connector_id), publishing.for_a_turn(SLICE_SECONDS))
    except publishing.TurnOver:
        jobs.wake("apps.search.tasks.catch_up", UUID(connector_id), "sync")


@jobs.sweep(every_seconds=60)
def sweep_index() -> None:
    """For what no sync is seeing to: a change of model or language, or a model that can be had again."""
    for connector_id in indexing.behind():
        jobs.wake("apps.search.tasks.catch_up", connector_id, "sync")
    segment_files.prune()
