from uuid import UUID

from celery import shared_task

from apps.core import jobs
from apps.gate import effects


@shared_task
def run_call(call_id: str) -> None:
    effects.run(UUID(call_id))


@jobs.sweep(every_seconds=5)
def sweep_calls() -> None:
    effects.wake_stragglers()
