"""Grants' rate budgets. They are rows, so they are exact across processes and outlive any cache."""

import math
from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from apps.core import durations, sql
from apps.core.actor import Actor
from apps.core.errors import RateLimited
from apps.core.models import PolicyCounter
from apps.grants.models import Spending
from apps.grants.rules import Budget
from apps.ledger.recording import PolicyChanged

_SPEND = """
    INSERT INTO grants_spending AS spent (grant_id, principal_id, since, calls)
    VALUES (%(grant)s, %(principal)s, %(now)s, 1)
    ON CONFLICT (grant_id, principal_id) DO UPDATE
    SET since = CASE WHEN spent.since <= %(lapsed)s THEN %(now)s ELSE spent.since END,
        calls = CASE WHEN spent.since <= %(lapsed)s THEN 1 ELSE spent.calls + 1 END
    RETURNING since, calls
"""


@transaction.atomic
def spend(actor: Actor, budgets: Sequence[Budget]) -> None:
    """Takes one call from each, or from none. A person and their agents share, so a new agent gains nothing."""
    if PolicyCounter.read(actor.workspace_id) != actor.policy_version:
        raise PolicyChanged
    now, waits = timezone.now(), []
    for budget in budgets:
        row = {"grant": budget.grant_id, "principal": actor.owner.id, "now": now, "lapsed": now - budget.period}
        [(since, calls)] = sql.query(_SPEND, row)
        if calls > budget.calls:
            waits.append((math.ceil((since + budget.period - now).total_seconds()), budget))
    if waits:
        seconds, budget = max(waits)
        raise RateLimited(f"{describe(budget)} They are used up. Try again in {seconds:,} s.", retry_after=seconds)


def left(actor: Actor, budget: Budget) -> int:
    running = Spending.objects.filter(since__gt=timezone.now() - budget.period)
    spent = running.filter(grant=budget.grant_id, principal_id=actor.owner.id).first()
    return max(budget.calls - spent.calls, 0) if spent else budget.calls


def describe(budget: Budget) -> str:
    return f"The grant {budget.grant} allows {budget.calls:,} calls in {durations.spell(budget.period)}."
