from uuid import UUID

from celery import shared_task

from apps.gate import effects


@shared_task
def run_call(call_id: str) -> None:
    effects.run(UUID(call_id))


@shared_task
def sweep_calls() -> None:
    effects.wake_stragglers()
