"""How much each grant has been used, from the grants that call events name."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, Func, Max, TextField, Value

from apps.access import history
from apps.grants.models import Grant
from apps.ledger.models import Event

DAYS = 90


@dataclass
class Usage:
    calls: int = 0
    last_at: datetime | None = None


def of(workspace_id: UUID, grants: list[Grant]) -> dict[UUID, Usage]:
    """By the grant's id. Events know it by the name that it had at the time."""
    named = _by_any_name(workspace_id, grants)
    # As text, because PostgreSQL's JSON refuses the NUL that an argument may hold. `grants` precedes the arguments.
    listed = Func("payload", Value(r'"grants":(\[[^]]*\])'), function="substring", output_field=TextField())
    allowed = history.calls(workspace_id, DAYS).exclude(type="call.denied").annotate(names=listed)
    usage = {grant.pk: Usage() for grant in grants}
    for names, calls, last_at in allowed.values_list("names").annotate(calls=Count("*"), last_at=Max("at")).iterator():
        for grant in {grant for name in json.loads(names or "[]") for grant in named[name]}:
            if last_at >= grant.created_at:  # or they were the calls of an earlier grant of that name
                used = usage[grant.pk]
                used.calls, used.last_at = used.calls + calls, max(last_at, used.last_at or last_at)
    return usage


def _by_any_name(workspace_id: UUID, grants: list[Grant]) -> dict[str, set[Grant]]:
    named = defaultdict(set, {grant.name: {grant} for grant in grants})
    edited: dict[Any, Grant] = {grant.pk: grant for grant in grants if grant.version > 1}
    edits = Event.objects.filter(workspace_id=workspace_id, subject_id__in=edited, type="grant.updated")
    for pk, payload in edits.values_list("subject_id", "payload").iterator():
        for change in json.loads(payload)["changes"] if payload else ():
            if change["field"] == "name":
                named[change["from"]].add(edited[pk])
    return named
