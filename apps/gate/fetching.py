"""Takes an errand through the gate. Each connector has threads of its own, so a slow one delays no other call."""

import logging
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection, transaction

from apps.core.concurrency import in_thread, in_thread_of
from apps.core.errors import CortexError, Timeout, UpstreamAuth, UpstreamDown
from apps.core.registry import Evidence, Output
from apps.gate import errands, limits
from apps.gate.attempts import Attempt, Done
from apps.gate.errands import Errand

logger = logging.getLogger(__name__)

T = TypeVar("T")
THREADS_PER_CONNECTOR = 16

_threads: defaultdict[UUID, ThreadPoolExecutor] = defaultdict(
    lambda: ThreadPoolExecutor(THREADS_PER_CONNECTOR, "errand")
)


async def survey(attempt: Attempt) -> None:
    """Completes the decision, or sets the refusal. A system that does not answer is a failure, not a refusal."""
    try:
        errand = await in_thread(attempt.survey)
        risks = await _beside(errand, lambda: errand.risks(may_ask=not attempt.decision.may_carry))
        attempt.decision = errands.with_risks(attempt.decision, errand, risks)
    except (UpstreamDown, UpstreamAuth, Timeout) as failure:
        await attempt.entry("failed", attempt.intent() | attempt.outcome(error=failure)).arecord(
            if_policy_unchanged=True
        )
        raise
    except CortexError as refusal:
        attempt.refusal = refusal


async def preview(attempt: Attempt, errand: Errand) -> Done:
    output = errand.preview(attempt.decision)
    result = output.model_dump(mode="json")
    payload = attempt.intent() | {"reason": "It only describes a call."} | attempt.outcome(evidence=output.evidence)
    await attempt.entry("succeeded", payload, output.evidence).arecord(if_policy_unchanged=True)
    return attempt.done(result, output.evidence)


async def run(attempt: Attempt, errand: Errand) -> Done:
    return await _beside(errand, lambda: _run(attempt, errand))


def carry_out(attempt: Attempt, errand: Errand, record: Callable[[Output | None, CortexError | None], T]) -> T:
    """For an errand that has begun. `record` is told of the outcome, in the transaction that keeps it."""
    call_id = attempt.request.call_id
    try:
        connection.close()  # back to the pool while the system works
        fetched = errand.fetch(call_id)
        with transaction.atomic():
            return record(errand.finish(call_id, fetched), None)
    except CortexError as error:
        failure = error
    except Exception:
        logger.exception("The call to %s failed unexpectedly.", attempt.tool.name)
        failure = UpstreamDown(f"Cortex met a fault in asking {errand.connector}. Its log has the cause.")
    with transaction.atomic():
        errand.fail(call_id, failure)
        return record(None, failure)


def _run(attempt: Attempt, errand: Errand) -> Done:
    call_id = attempt.request.call_id
    with transaction.atomic():
        attempt.entry("started", attempt.intent()).record(if_policy_unchanged=True)
        errand.begin(call_id, attempt.sensitivity, was_held=False)

    def record(output: Output | None, error: CortexError | None) -> Any:
        evidence = output.evidence if output else Evidence()
        attempt.entry("failed" if error else "succeeded", attempt.outcome(None, error, evidence), evidence).record()
        return attempt.done(output.model_dump(mode="json"), evidence) if output else error

    outcome = carry_out(attempt, errand, record)
    if isinstance(outcome, CortexError):
        raise outcome
    return outcome


async def _beside(errand: Errand, work: Callable[[], T]) -> T:
    with limits.place_at(errand.link):
        return await in_thread_of(_threads[errand.connector.pk], work)
