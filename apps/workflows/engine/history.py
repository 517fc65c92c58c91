"""A run's status and path, rebuilt from the ledger alone."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from apps.ledger.models import Event
from apps.workflows.models import Run

_STATUS_AFTER = {f"run.{status}": status for status in Run.Status.values} | {
    f"run.{verb}": Run.Status.RUNNING.value for verb in ("started", "resumed", "retried", "paused")
}


@dataclass(frozen=True)
class Transition:
    event: Event
    status: str
    """The run's, after it."""
    step: dict[str, Any] | None
    """Its `key`, `node`, `status` and `attempt`, and any `next`, `reason` and `code`."""


def transitions(run_id: UUID) -> Iterator[Transition]:
    status = Run.Status.CREATED.value
    for event in Event.objects.filter(run_id=run_id, sequence__isnull=False).order_by("sequence"):
        status = _STATUS_AFTER.get(event.type, status)
        yield Transition(event, status, json.loads(event.payload or "{}").get("step"))


def path(run_id: UUID) -> dict[str, str]:
    """The latest status of each step, by key, in the order that they began."""
    return {moment.step["key"]: moment.step["status"] for moment in transitions(run_id) if moment.step}
