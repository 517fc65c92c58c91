"""Seals new events twice a second, and tells open pages that there is something to fetch."""

import logging
import time
from typing import NoReturn

from channels.layers import get_channel_layer
from django.db import close_old_connections
from django.db.models import Count, Q

from apps.activity.consumers import Topic, group_name
from apps.core import heartbeats
from apps.core.concurrency import wait_for
from apps.ledger import sealing
from apps.ledger.models import Event, Seal

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 0.5
NARROW_TOPICS = {
    Topic.APPROVALS: Q(call_id__isnull=False, subject_id__isnull=False),
    Topic.RUNS: Q(run_id__isnull=False),
}


def seal_forever() -> NoReturn:
    failing = False
    while True:
        try:
            seal_and_announce()
            heartbeats.beat(["sealer"])
            failing = False
        except Exception:
            if not failing:
                logger.exception("Sealing failed, and is tried again until it works")
            failing = True
        close_old_connections()
        time.sleep(PAUSE_SECONDS)


def seal_and_announce() -> None:
    for seal in sealing.seal_pending():
        for topic in _topics_of(seal):
            wait_for(
                get_channel_layer().group_send(
                    group_name(seal.workspace_id, topic), {"type": "changed", "topic": topic.value}
                )
            )


def _topics_of(seal: Seal) -> list[Topic]:
    sealed = Event.objects.filter(
        position__workspace=seal.workspace_id,
        position__number__range=(seal.first_position, seal.last_position),
    )
    counts = sealed.aggregate(**{topic: Count("pk", filter=about) for topic, about in NARROW_TOPICS.items()})
    return [Topic.ACTIVITY, *(topic for topic in NARROW_TOPICS if counts[topic])]
