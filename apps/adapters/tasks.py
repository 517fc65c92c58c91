from uuid import UUID

from celery import shared_task

from apps.adapters import scheduling, syncing
from apps.core import jobs


@shared_task
def run_syncs(connector_id: str) -> None:
    syncing.run_pending(UUID(connector_id))


@jobs.sweep(every_seconds=15)
def sweep_syncs() -> None:
    scheduling.sweep()
