"""Waking a worker for work that is already a row."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn
from uuid import UUID

from celery import current_app, shared_task
from django.db import transaction
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)

SWEEPS: dict[str, int] = {}
SHORTEST_PAUSE, LONGEST_PAUSE = 0.004, 0.064


def sweep(every_seconds: int) -> Callable[[Callable[[], None]], Any]:
    """Declares a task that beat runs at this interval."""

    def declare(function: Callable[[], None]) -> Any:
        SWEEPS[f"{function.__module__}.{function.__name__}"] = every_seconds
        return shared_task(function)

    return declare


def wake(task: str, row_id: UUID, queue: str = "actions") -> None:
    """Sends the message once the transaction commits. If it is lost, a sweep finds the row."""
    transaction.on_commit(lambda: _send(task, [str(row_id)], queue), robust=True)


def rouse(task: str) -> None:
    """`wake`, for a task that takes whatever is due. The caller does not wait, and a burst sends few messages."""
    transaction.on_commit(lambda: rouse_now(task))


def rouse_now(task: str) -> None:
    _rouser(task, os.getpid()).set()


@cache
def _rouser(task: str, pid: int) -> threading.Event:
    wanted = threading.Event()

    def keep_sending() -> NoReturn:
        pause = SHORTEST_PAUSE
        while True:
            wanted.wait()
            wanted.clear()
            _send(task, [], "actions")
            time.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE) if wanted.is_set() else SHORTEST_PAUSE

    threading.Thread(target=keep_sending, name="rouser", daemon=True).start()
    return wanted


def _send(task: str, arguments: list[str], queue: str) -> None:
    try:
        with _brokers(os.getpid()).acquire(block=True) as broker:
            current_app.send_task(task, arguments, queue=queue, retry=False, connection=broker)
    except OperationalError as error:
        logger.warning("%s was not queued and waits for the next sweep: %s", task, error)


@cache
def _brokers(pid: int) -> Any:
    return current_app.connection_for_write(transport_options={"max_retries": 0}).Pool()
