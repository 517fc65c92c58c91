"""The rights that a run has now: its starter's, within its own workflow's limits and those of the runs around it."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from apps.core.actor import Actor, Envelope, RunMode, Surface
from apps.core.concurrency import in_thread
from apps.core.errors import Denied
from apps.identity import actors
from apps.workflows.models import Override, Run, WorkflowVersion

MOST_REMEMBERED = 10_000

_remembered: dict[tuple[object, ...], Actor] = {}


def find(run_id: UUID) -> Envelope:
    run = Run.objects.only("status", "mode", "version", "enclosing").get(pk=run_id)
    if run.status not in Run.OPEN:
        raise Denied(f"Its run is over: {run.status}.")
    return _envelope(run)


async def recall(run: Run) -> Actor:
    """The rights may be out of date, which the statement that commits a step finds out."""
    key = (run.principal_id, run.token_id, run.mode, run.version_id, *run.enclosing)
    actor = _remembered.get(key)
    if actor is None or actor.envelope is None or not actors.seems_current(actor):
        if len(_remembered) >= MOST_REMEMBERED:
            _remembered.clear()
        actor = _remembered[key] = await in_thread(load, run)
    assert actor.envelope
    return replace(actor, envelope=Envelope(run.pk, actor.envelope.mode, actor.envelope.limits))


def load(run: Run) -> Actor:
    return replace(actors.load(run.workspace_id, run.principal_id, Surface.RUN, run.token_id), envelope=_envelope(run))


def may_run_unattended(version_ids: Sequence[UUID]) -> bool:
    return Override.objects.filter(version__in=version_ids).count() == len(set(version_ids))


def _envelope(run: Run) -> Envelope:
    version_ids, mode = [*run.enclosing, run.version_id], RunMode(run.mode)
    definitions = [WorkflowVersion.parsed(pk) for pk in version_ids]
    holds_writes = any(definition.checkpoints.before_write for definition in definitions)
    if mode == RunMode.EXECUTE and (holds_writes or not may_run_unattended(version_ids)):
        mode = RunMode.APPROVAL_GATED
    return Envelope(run.pk, mode, tuple(definition.limits for definition in definitions))
