"""The nodes that call nothing."""

from datetime import UTC

from apps.core import durations
from apps.core.errors import Invalid
from apps.workflows.engine.visits import Outcome, Visit, nothing_to_run, runner, wait_until
from apps.workflows.format.comparisons import as_time, compare
from apps.workflows.format.nodes import Condition, Join, Output, Trigger, Unknown, Wait
from apps.workflows.models import Step


@runner
async def pass_on(visit: Visit, node: Trigger | Join) -> Outcome:
    return Outcome(None, node.next)


@runner
async def skip(visit: Visit, node: Unknown) -> Outcome:
    return nothing_to_run(node, "This instance has nothing that runs a node of its type.")


@runner
async def give_output(visit: Visit, node: Output) -> Outcome:
    return Outcome(visit.render(node.values), None)


@runner
async def choose(visit: Visit, node: Condition) -> Outcome:
    try:
        visit.step.arguments = sides = visit.render({"left": node.left, "right": node.right})
        asks_for_null = node.right is None and node.op in ("==", "!=")
        left, right = (sides["left"] is None, True) if asks_for_null else (sides["left"], sides["right"])
        holds, reason = compare(left, node.op, right), ""
    except Invalid as error:
        holds, reason = False, error.detail
    return Outcome({"result": holds}, node.then if holds else node.else_, reason=reason)


@runner
async def wait(visit: Visit, node: Wait) -> Outcome:
    due = visit.step.started_at + node.for_ if node.for_ else as_time(visit.render(node.until))
    if due is None:
        raise Invalid("`until` is not an ISO 8601 time, such as 2030-01-31T09:00:00+01:00.")
    if due - visit.step.started_at > durations.LONGEST:
        raise Invalid("`until` is more than ten years away, which is the limit.")
    # A time that was worked out from the run's data is content, which the reason must not quote.
    why = f"{node.id} waits until {f'{due.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC' if node.for_ else 'its time'}."
    visit.step.arguments = {"until": due.isoformat()}
    await visit.mark(Step.Status.WAITING, why)
    await wait_until(due, visit.halt, why)
    return Outcome(None, node.next)
