"""Leaves a system alone for as long as it asks. A process learns of it from its first refusal, at the latest."""

import math
import time
from uuid import UUID

from apps.connectors.kinds import Link
from apps.core.errors import RateLimited

USUAL_SECONDS = 30
MOST_SECONDS = 3600

_until: dict[tuple[UUID, str], tuple[str, float]] = {}
"""By connector and holder of the credential: the address that asked, and until when."""


def asked_by(limit: RateLimited) -> float:
    seconds = limit.extra.get("retry_after")
    return min(seconds, MOST_SECONDS) if isinstance(seconds, int | float) and seconds >= 0 else USUAL_SECONDS


def begin(link: Link, holder: str, limit: RateLimited) -> float:
    seconds = asked_by(limit)
    _until[link.connector_id, holder] = (link.config.address, time.time() + seconds)
    return seconds


def remaining(link: Link, holder: str, known_until: float) -> float:
    if (own := _until.get((link.connector_id, holder))) and own[0] == link.config.address:
        known_until = max(known_until, own[1])
    return max(0, known_until - time.time())


def refusal(name: str, seconds: float) -> RateLimited:
    whole = math.ceil(seconds)
    return RateLimited(f"{name} is limiting its rate. Try again in {whole} s.", retry_after=whole)
