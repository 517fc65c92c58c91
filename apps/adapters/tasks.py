from uuid import UUID

from celery import shared_task

from apps.adapters import scheduling, syncing


@shared_task
def run_syncs(connector_id: str) -> None:
    syncing.run_pending(UUID(connector_id))


@shared_task
def sweep_syncs() -> None:
    scheduling.sweep()
