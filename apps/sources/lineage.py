"""Which events of the ledger end a run that read or wrote sources. An app adds to `REPORTERS` in its hooks."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Q

from apps.ledger.models import Event


@dataclass(frozen=True)
class Run:
    """It leaves Cortex, so it holds no argument, no content and no person's name."""

    id: UUID
    job: str
    job_type: str
    started_at: datetime
    failure: str = ""
    """A code or a fixed phrase, never a message that could quote something."""
    inputs: Collection[UUID] = ()
    outputs: Collection[UUID] = ()
    """Like `inputs`, source versions."""
    connector_id: UUID | None = None
    """Set if the job is a connector's own. Above a ceiling, such a run is left out whole."""
    written: int | None = None
    """How many items it wrote, which may be more than it lists."""


@dataclass(frozen=True)
class Reporter:
    events: Q
    report: Callable[[Event], Run]
    """The event's payload may have been erased."""


REPORTERS: list[Reporter] = []
