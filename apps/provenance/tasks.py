from uuid import UUID

from celery import shared_task

from apps.core import jobs
from apps.provenance import delivering


@shared_task
def deliver_lineage(destination_id: str) -> None:
    delivering.deliver(UUID(destination_id))


@jobs.sweep(every_seconds=5)
def sweep_lineage() -> None:
    delivering.wake_those_behind()
