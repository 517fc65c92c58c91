"""A weekly schedule catches up, and the courier reports a parcel."""

import secrets
import time
from datetime import timedelta

from django.utils import timezone

from apps.core.actor import Actor
from apps.core.concurrency import wait_for
from apps.ledger import changes
from apps.notices import signing
from apps.workflows.engine import driver
from apps.workflows.triggers import firing, schedules, webhooks
from apps.workflows.triggers.models import Trigger
from cortex.demo.stage import Stage


def play(stage: Stage) -> None:
    triggers = Trigger.objects.filter(workspace=stage.workspace)
    mondays, courier = triggers.get(name="mondays"), triggers.get(name="courier")
    # The demo cannot wait for Monday.
    mondays.observe(next_at=mondays.timetable.next_after(timezone.now() - timedelta(weeks=2)))
    schedules.tick()
    firing.start_waiting()

    key, now, body = secrets.token_hex(32), str(int(time.time())), b'{"order": "FH-1088"}'
    assert courier.secret
    courier.secret.set_value(key)
    changes.save(Actor.operator(stage.workspace.pk), courier.secret)
    signature = signing.signature(key.encode(), "demo", now, body)
    headers = {"webhook-id": "demo", "webhook-timestamp": now, "webhook-signature": signature}
    webhooks.receive(str(courier.pk), headers, body)
    wait_for(driver.drive())
