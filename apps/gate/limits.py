"""Limits that keep one caller or one upstream from crowding out the rest. Each process counts for itself."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from apps.connectors.kinds import Link
from apps.core.errors import RateLimited

MOST_IN_FLIGHT = 256

_lock = threading.Lock()
_in_flight: Counter[UUID] = Counter()


class Allowance:
    """A token bucket for each principal."""

    def __init__(self, burst: int, per_second: float) -> None:
        self.burst, self.per_second = burst, per_second
        self._levels: dict[UUID, tuple[float, float]] = {}

    def take(self, principal_id: UUID) -> bool:
        with _lock:
            now = time.monotonic()
            level, then = self._levels.get(principal_id, (self.burst, now))
            level = min(self.burst, level + (now - then) * self.per_second)
            self._levels[principal_id] = (level - 1 if level >= 1 else level, now)
            return level >= 1


CALLS = Allowance(burst=20_000, per_second=4000)
RECORDED_REFUSALS = Allowance(burst=500, per_second=1)
_unrecorded: Counter[UUID] = Counter()


def check_rate(principal_id: UUID) -> RateLimited | None:
    if CALLS.take(principal_id):
        return None
    return RateLimited(f"You are calling faster than the limit of {CALLS.per_second:,} calls a second.", retry_after=1)


def add_unrecorded(principal_id: UUID, refusals: int) -> None:
    with _lock:
        _unrecorded[principal_id] += refusals


def take_unrecorded(principal_id: UUID) -> int:
    with _lock:
        return _unrecorded.pop(principal_id, 0)


@contextmanager
def place_at(link: Link) -> Iterator[None]:
    with _lock:
        if _in_flight[link.connector_id] >= MOST_IN_FLIGHT:
            busy = f"{link.name} has {MOST_IN_FLIGHT} calls in flight, which is the limit. This one was not sent."
            raise RateLimited(busy, retry_after=1)
        _in_flight[link.connector_id] += 1
    try:
        yield
    finally:
        with _lock:
            _in_flight[link.connector_id] -= 1
