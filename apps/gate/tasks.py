from uuid import UUID

from celery import shared_task

from apps.core import jobs
from apps.gate import context, effects


@shared_task
def run_call(call_id: str) -> None:
    effects.run(UUID(call_id))


@jobs.sweep(every_seconds=5)
def sweep_calls() -> None:
    effects.wake_stragglers()


@shared_task
def fetch_context(approval_id: str) -> None:
    context.fetch(UUID(approval_id))


@jobs.sweep(every_seconds=60)
def sweep_contexts() -> None:
    context.wake_stragglers()
