"""Sends the deliveries that are due, and tries again for about a day. Each arrives at least once."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import groupby

from django.db.models import F, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from apps.core import sql
from apps.core.errors import CortexError
from apps.notices import carriers
from apps.notices.models import Delivery, Notice

logger = logging.getLogger(__name__)

PAUSES = [timedelta(minutes=minutes) for minutes in (0.5, 2, 10, 60, 240, 1080)]
MOST_PER_CHANNEL = 50
KEPT_FOR = timedelta(days=90)


def deliver_due() -> None:
    """One sweep runs at a time, so slow receivers hold one worker at most. A failure ends its channel's turn."""
    with sql.lock("notices", wait=False) as ours, ThreadPoolExecutor(8) as threads:
        if not ours:
            return
        due = Delivery.objects.filter(status=Delivery.Status.PENDING, due_at__lte=timezone.now(), channel__enabled=True)
        turn = Window(RowNumber(), partition_by=F("channel"), order_by="due_at")
        batch = due.annotate(turn=turn).filter(turn__lte=MOST_PER_CHANNEL).select_related("channel__secret")
        in_order = batch.order_by("channel_id", "due_at")
        by_channel = [list(rows) for _, rows in groupby(in_order, key=lambda delivery: delivery.channel_id)]
        for tried in threads.map(_send_until_failure, by_channel):
            Delivery.objects.bulk_update(tried, ["status", "attempts", "due_at", "problem"])


def forget_old() -> None:
    for model in (Notice, Delivery):
        model.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()


def _send_until_failure(deliveries: list[Delivery]) -> list[Delivery]:
    for number, delivery in enumerate(deliveries):
        delivery.attempts, delivery.problem = delivery.attempts + 1, _problem_sending(delivery)
        if not delivery.problem:
            delivery.status = Delivery.Status.SENT
            continue
        if delivery.attempts > len(PAUSES):
            delivery.status = Delivery.Status.FAILED
        else:
            delivery.due_at = timezone.now() + PAUSES[delivery.attempts - 1]
        return deliveries[: number + 1]
    return deliveries


def _problem_sending(delivery: Delivery) -> str:
    try:
        carriers.carry(delivery)
    except CortexError as error:
        return error.detail
    except Exception as error:  # one channel must not stop the others; its text could quote a secret
        logger.error("Sending through the channel %s raised %s", delivery.channel, type(error).__name__)
        return f"Sending failed ({type(error).__name__})."
    return ""
