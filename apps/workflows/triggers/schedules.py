"""Notes the times that have fallen due. Moving a schedule on commits with its note, so each time is noted once."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from apps.core import sql
from apps.workflows.models import Run
from apps.workflows.triggers import firing
from apps.workflows.triggers.models import Firing, Trigger

MISSED_AFTER = timedelta(minutes=5)
BATCH = 200


def tick(now: datetime | None = None) -> None:
    while _note_some(now or timezone.now()) == BATCH:
        pass


@transaction.atomic
def _note_some(now: datetime) -> int:
    sql.end_if_frozen()
    free = Trigger.objects.select_for_update(skip_locked=True, no_key=True)
    due = list(free.filter(next_at__lte=now).order_by("next_at")[:BATCH])
    for trigger in due:
        _note(trigger, now)
        trigger.observe(next_at=trigger.timetable.next_after(now))
    return len(due)


def _note(trigger: Trigger, now: datetime) -> None:
    assert trigger.next_at
    timetable, first = trigger.timetable, trigger.next_at
    last = timetable.last_between(first, now)
    missed = f"No scheduler ran from {timetable.spell(first)} until {timetable.spell(now)}."
    if trigger.missed == Trigger.Missed.SKIP and now - last > MISSED_AFTER:
        _skip(trigger, first, missed)
        return
    if last > first:
        _skip(trigger, first, f"{missed} Only the last of its times counts.")
    if trigger.overlap == Trigger.Overlap.SKIP and _is_busy(trigger):
        _skip(trigger, last, "Its last run is still open.")
    else:
        details = {"scheduled_for": timetable.local(last).isoformat()}
        Firing.objects.bulk_create([Firing.of(trigger, last.isoformat(), details=details)], ignore_conflicts=True)


def _skip(trigger: Trigger, time: datetime, reason: str) -> None:
    skipped = Firing.of(trigger, time.isoformat(), status=Firing.Status.SKIPPED, reason=reason)
    Firing.objects.bulk_create([skipped], ignore_conflicts=True)
    firing.record(skipped)


def _is_busy(trigger: Trigger) -> bool:
    """In this order, since a firing waits until its run exists."""
    if trigger.firings.filter(status=Firing.Status.WAITING).exists():
        return True
    return Run.objects.filter(cause_id=trigger.pk).values_list("status", flat=True).first() in Run.OPEN
