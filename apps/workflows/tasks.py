from typing import Any

from celery import signals

import apps.workflows.definitions.tasks
import apps.workflows.triggers.tasks  # noqa: F401
from apps.core import jobs
from apps.core.concurrency import wait_for
from apps.workflows.engine import driver


@jobs.sweep(every_seconds=1)
def drive_runs() -> None:
    wait_for(driver.drive())


@signals.worker_shutting_down.connect
def hand_runs_back(**_: Any) -> None:
    driver.leaving.set()
