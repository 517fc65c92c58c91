from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice
from unittest import mock

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.core import concerns, sql
from apps.identity.models import Principal
from apps.notices.models import Notice
from apps.workflows.engine import starting
from apps.workflows.models import Run
from apps.workflows.triggers import firing, schedules
from apps.workflows.triggers.cron import Timetable
from apps.workflows.triggers.models import Firing, Trigger
from tests.support import workflows


def tick(now):
    schedules.tick(now)
    firing.start_waiting()


def outcomes(trigger):
    return list(trigger.firings.order_by("key").values_list("status", flat=True))


def test_two_schedulers_start_one_run_of_the_current_version(acme, add_trigger):
    trigger = add_trigger(cron="0 9 * * *", time_zone="asia/tokyo", inputs={"day": "{{ trigger.scheduled_for }}"})
    edited = workflows.install(acme, workflows.line(workflows.output(edited="{{ inputs.day }}")))

    def scheduler(_):
        tick(trigger.next_at)
        connection.close()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(scheduler, range(4)))

    run = workflows.drive(acme.get(Run))
    assert (run.version, run.principal.name, run.cause, run.cause_id) == (edited, "analyst", "schedule", trigger.pk)
    assert run.outputs == {"edited": f"{trigger.next_at:%Y-%m-%d}T09:00:00+09:00"}
    assert acme.get(Trigger).next_at == trigger.next_at + timedelta(days=1)


@pytest.mark.parametrize(
    ("day", "times"),
    [((2026, 3, 28), ["28 01:30", "29 01:00", "30 00:30"]), ((2026, 10, 24), ["24 00:30", "25 00:30", "26 01:30"])],
)
def test_half_past_two_in_berlin_runs_once_on_the_days_when_clocks_change(acme, add_trigger, day, times):
    trigger, start = (
        add_trigger(cron="30 2 * * *", time_zone="Europe/Berlin", overlap="allow"),
        datetime(*day, tzinfo=UTC),
    )
    trigger.observe(next_at=trigger.timetable.next_after(start))

    for moment in (start + timedelta(days=days, minutes=10 * step) for days in range(3) for step in range(16)):
        schedules.tick(moment)
    firing.start_waiting()

    started = [datetime.fromisoformat(run.trigger["scheduled_for"]).astimezone(UTC) for run in acme.all(Run)]
    assert sorted(f"{time:%d %H:%M}" for time in started) == times
    assert outcomes(trigger) == ["started"] * 3


def test_the_repeated_hour_brings_no_fixed_time_back_and_keeps_an_hourly_one():
    second_pass = datetime(2026, 10, 25, 1, 10, tzinfo=UTC)

    assert Timetable("30 2 * * *", "Europe/Berlin").next_after(second_pass).day == 26
    hourly = Timetable("0 * * * *", "Europe/Berlin").after(second_pass - timedelta(hours=2))
    assert [time.hour for time in islice(hourly, 3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("missed", "late", "expected"),
    [
        ("catch_up", timedelta(days=400, minutes=30), ["skipped", "started"]),
        ("catch_up", timedelta(minutes=30), ["started"]),
        ("skip", timedelta(hours=3, minutes=30), ["skipped"]),
        ("skip", timedelta(minutes=4), ["started"]),
    ],
)
def test_missed_times_give_one_run_or_none(acme, add_trigger, missed, late, expected):
    trigger = add_trigger(cron="@hourly", missed=missed)
    now = trigger.next_at + late

    tick(now)

    assert outcomes(trigger) == expected
    assert len(acme.events(type="trigger.skipped")) == expected.count("skipped")
    last = now.replace(minute=0)
    assert [run.trigger["scheduled_for"] for run in acme.all(Run)] == [last.isoformat()] * expected.count("started")
    assert acme.get(Trigger).next_at == last + timedelta(hours=1)


def test_a_time_is_skipped_while_the_last_run_is_open(acme, add_trigger):
    trigger = add_trigger(cron="@hourly")

    for hour in range(3):
        tick(trigger.next_at + timedelta(hours=hour))
        if hour == 1:
            workflows.drive()

    assert outcomes(trigger) == ["started", "skipped", "started"]
    assert "still open" in acme.browser("analyst").get(trigger.get_absolute_url()).text


@pytest.mark.parametrize("after_starting", [False, True])
def test_a_worker_that_dies_loses_and_repeats_nothing_even_across_an_edit(acme, add_trigger, after_starting):
    trigger, through_gate = add_trigger(cron="@hourly"), starting.through_gate

    def die(*arguments):
        if after_starting:
            through_gate(*arguments)
        raise SystemExit

    with mock.patch.object(starting, "through_gate", die), pytest.raises(SystemExit):
        tick(trigger.next_at)
    add_trigger(run_as="lead", inputs={"changed": True})
    firing.start_waiting()
    assert outcomes(trigger) == ["waiting"]
    trigger.firings.update(due_at=timezone.now())
    firing.start_waiting()

    assert acme.get(Firing, status="started").run_id == acme.get(Run).pk


def test_a_trigger_has_its_principals_present_rights_and_tells_its_owner_once(acme, add_trigger):
    trigger = add_trigger(cron="@hourly", run_as="bot", owner="lead")
    acme.all(Principal).filter(name="bot").update(suspended=True)

    tick(trigger.next_at)
    tick(trigger.next_at + timedelta(hours=1))

    assert [one["reason"] for one in acme.listed("lead", "trigger-firings")] == ["bot is suspended."] * 2
    assert [notice.recipient.name for notice in acme.all(Notice)] == ["lead"]
    assert any("bot is suspended" in concern.text for concern in concerns.find(acme.workspace.pk))
    acme.all(Principal).update(suspended=False)
    tick(trigger.next_at + timedelta(hours=2))
    assert (acme.get(Run).principal.name, acme.get(Trigger).problem) == ("bot", "")


def test_a_trigger_cannot_run_unattended_what_may_not(acme, add_trigger):
    tick(add_trigger(cron="@hourly", mode="execute").next_at)

    assert "may not run unattended" in acme.get(Firing, status="failed").reason
    assert not acme.all(Run)


def test_switching_off_stops_the_times_and_switching_on_catches_none_up(add_trigger):
    add_trigger(cron="@hourly").observe(next_at=timezone.now() - timedelta(days=1))

    assert add_trigger(enabled=False).next_at is None
    assert add_trigger(enabled=True).next_at > timezone.now()


def test_a_tick_reads_none_of_ten_thousand_schedules_that_are_not_due(acme, add_trigger):
    known = add_trigger(cron="@yearly")
    shared = {name: getattr(known, name) for name in ("workspace_id", "workflow_id", "run_as_id", "cron", "next_at")}
    sql.copy_rows([Trigger(name=f"t{number}", time_zone="UTC", **shared) for number in range(10_000)])
    sql.query("ANALYZE workflows_trigger")

    with CaptureQueriesContext(connection) as queries:
        schedules.tick()

    [asked] = [query["sql"] for query in queries if query["sql"].startswith("SELECT")]
    plan = str(sql.query(f"EXPLAIN ANALYZE {asked}", None))
    sql.query("DELETE FROM workflows_trigger WHERE workspace_id = %s", [acme.workspace.pk])
    assert "trigger_due" in plan
    assert "Rows Removed" not in plan
