"""The writes that runs asked for, and those of them that were sent."""

from collections.abc import Collection
from datetime import datetime
from typing import Any
from uuid import UUID

import pydantic
from django.db.models import F, TextField, Value
from django.db.models.functions import Coalesce
from pydantic import Field

from apps.gate.models import Call
from apps.workflows.models import ProposedAction


class Action(pydantic.BaseModel):
    id: UUID
    run_id: UUID
    step: str
    tool: str
    arguments: Any = Field(description="Null if the run's content is withheld.")
    status: str = Field(description=f"`proposed` if it goes no further, else one of: {', '.join(Call.Status.values)}.")
    call_id: UUID | None
    approval_id: UUID | None
    proposed_at: datetime
    executed_at: datetime | None = Field(description="When it was sent.")


def of_runs(run_ids: Collection[UUID]) -> list[Action]:
    """Oldest first, with arguments that are still to be screened."""
    joined = {
        "status": Coalesce("call__status", Value("proposed"), output_field=TextField()),
        "approval_id": F("call__approval"),
        "executed_at": F("execution__at"),
    }
    rows = ProposedAction.objects.filter(run__in=run_ids).values(
        "id", "run_id", "step", "tool", "arguments", "call_id", proposed_at=F("at"), **joined
    )
    return [Action.model_validate(row) for row in rows]
