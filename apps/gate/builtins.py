"""Runs an allowed built-in tool. Its decision and outcome are one event."""

from contextlib import nullcontext
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.core.actor import Capability
from apps.core.errors import CortexError, Denied, NotFound
from apps.core.registry import Builtin, Evidence
from apps.gate import repeats
from apps.gate.attempts import Attempt, Done, Held
from apps.gate.models import Call


def run(attempt: Attempt, tool: Builtin) -> Done | Held:
    writes = tool.capability != Capability.READ
    keyed = writes and attempt.request.idempotency_key is not None
    try:
        # What a write changes commits with its event, or not at all.
        with transaction.atomic() if writes else nullcontext():
            first = repeats.find_first(attempt) if keyed else None
            if first is None:
                result, evidence = _run_and_record(attempt, tool)
                if keyed:
                    repeats.new_call(
                        attempt,
                        Call.Status.SUCCEEDED,
                        result=result,
                        source_versions=list(set(evidence.source_versions)),
                        sensitivity=evidence.sensitivity,
                        finished_at=timezone.now(),
                    )
                return Done(attempt.request.call_id, result, from_connector=False)
    except (Denied, NotFound) as refusal:
        attempt.denied(refusal).record(if_policy_unchanged=True)
        raise
    except CortexError as error:
        attempt.entry("failed", attempt.intent() | attempt.outcome(error=error)).record(if_policy_unchanged=True)
        raise
    return repeats.replay(attempt, first)


def _run_and_record(attempt: Attempt, tool: Builtin) -> tuple[dict[str, Any], Evidence]:
    output = tool.handler(attempt.actor, attempt.parsed)
    result, evidence = output.model_dump(mode="json"), output.evidence
    attempt.mask_also(evidence.sensitive_fields)
    payload = attempt.intent() | attempt.outcome(result, evidence=evidence)
    attempt.entry("succeeded", payload, evidence).record(if_policy_unchanged=True)
    return result, evidence
