"""Waking a worker for work that is already a row."""

import logging
from collections.abc import Callable
from typing import Any
from uuid import UUID

from celery import current_app, shared_task
from django.db import transaction
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)

SWEEPS: dict[str, int] = {}


def sweep(every_seconds: int) -> Callable[[Callable[[], None]], Any]:
    """Declares a task that beat runs at this interval."""

    def declare(function: Callable[[], None]) -> Any:
        SWEEPS[f"{function.__module__}.{function.__name__}"] = every_seconds
        return shared_task(function)

    return declare


def wake(task: str, row_id: UUID, queue: str = "actions") -> None:
    """Sends the message once the transaction commits. If it is lost, a sweep finds the row."""

    def send() -> None:
        try:
            with current_app.connection_for_write(transport_options={"max_retries": 0}) as broker:
                current_app.send_task(task, [str(row_id)], queue=queue, retry=False, connection=broker)
        except OperationalError as error:
            logger.warning("%s was not queued and waits for the next sweep: %s", task, error)

    transaction.on_commit(send, robust=True)
