"""Posts OpenLineage events. The cursor passes a run only once it has been taken, so each arrives at least once."""

import time
from datetime import timedelta
from uuid import UUID

import aiohttp
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.core import jobs, jsontext, outbound, sql
from apps.core.actor import Actor
from apps.core.concurrency import wait_for
from apps.core.errors import Denied
from apps.ledger.recording import Entry
from apps.provenance import openlineage
from apps.provenance.models import Destination
from apps.provenance.openlineage import Batch

RUNS_AT_A_TIME = 100
TURN_SECONDS = 4
"""Approved calls share the workers, so a long backlog goes out in turns."""
TIMEOUT = aiohttp.ClientTimeout(total=10)
FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=10), timedelta(minutes=10)
REFUSALS = {f"The receiver answered {status}." for status in (400, 409, 413, 422)}
"""These are about the event. Any other 4xx is about the address, the credential or the rate, and would meet each."""
MOST_REFUSALS = 3


def wake_those_behind() -> None:
    for destination in _due():
        if destination.lag:
            jobs.wake("apps.provenance.tasks.deliver_lineage", destination.pk)


def deliver(destination_id: UUID) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    with sql.lock(f"lineage:{destination_id}", wait=False) as ours:
        # Read again for each batch, so that a lowered ceiling counts at once.
        while ours and (destination := _due().select_related("secret").filter(pk=destination_id).first()):
            batch = openlineage.read(
                destination.workspace_id, destination.position, RUNS_AT_A_TIME, destination.ceiling
            )
            taken, problem = wait_for(_post(destination, batch, deadline)) if batch.runs else (0, "")
            _note(destination, batch, taken, problem)
            if problem or not batch.has_more or time.monotonic() > deadline:
                return


def _due() -> QuerySet[Destination]:
    return Destination.objects.filter(Q(retry_at=None) | Q(retry_at__lte=timezone.now()), enabled=True)


def _note(destination: Destination, batch: Batch, taken: int, problem: str) -> None:
    is_repeat = not taken and (problem == destination.problem or problem not in REFUSALS)
    now, failures = timezone.now(), (destination.failures + 1 if is_repeat else 1) if problem else 0
    passed = taken
    if problem in REFUSALS and failures >= MOST_REFUSALS:
        told = {"name": destination.name, "position": batch.runs[taken][0], "problem": problem}
        Entry(Actor.system(destination.workspace_id), "lineage.skipped", told, destination.pk).record()
        passed, failures, problem = taken + 1, 1, f"{problem} That run is left out."
    Destination.objects.filter(pk=destination.pk).update(
        position=batch.runs[passed][0] - 1 if passed < len(batch.runs) else batch.position,
        delivered_at=now if taken else destination.delivered_at,
        problem=problem,
        failures=failures,
        retry_at=now + min(FIRST_PAUSE * 2 ** min(failures - 1, 10), LONGEST_PAUSE) if problem else None,
    )


async def _post(destination: Destination, batch: Batch, deadline: float) -> tuple[int, str]:
    """Returns how many runs were taken, and what stopped the next. The receiver's own words are not kept."""
    headers, secret, taken = {"Content-Type": "application/json"}, destination.secret, 0
    if secret:
        token = secret.reveal().strip()
        if not (token and token.isprintable() and secret.address == destination.secret_address):
            return 0, f"The secret {secret} has no value that can be sent to this address."
        headers["Authorization"] = f"Bearer {token}"
    try:
        async with outbound.open_session(trusted=destination.trusted, connections=1) as session:
            for _, events in batch.runs:
                for body in map(jsontext.dumps, events):
                    async with session.post(
                        destination.url, data=body, headers=headers, allow_redirects=False, timeout=TIMEOUT
                    ) as answer:
                        if not 200 <= answer.status < 300:
                            return taken, f"The receiver answered {answer.status}."
                taken += 1
                if time.monotonic() > deadline:
                    break
    except Denied:
        return taken, "The address is a private one, which only the operator may choose or allow."
    except (aiohttp.ClientError, TimeoutError) as error:
        return taken, f"The receiver could not be reached ({type(error).__name__})."
    return taken, ""
