"""Which background processes are alive, as short-lived keys in Redis."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import redis
from django.conf import settings

EXPECTED = ("actions", "sync", "sealer")
LIFETIME_SECONDS = 4


def beat(names: Iterable[str]) -> None:
    with suppress(redis.RedisError):  # with Redis down, `missing` reports everything anyway
        for name in names:
            _client().set(f"cortex:alive:{name}", 1, ex=LIFETIME_SECONDS)


def beat_forever(names: list[str]) -> None:
    while True:
        beat(names)
        time.sleep(1)


def missing() -> list[str]:
    try:
        return [name for name in EXPECTED if not _client().exists(f"cortex:alive:{name}")]
    except redis.RedisError:
        return ["redis", *EXPECTED]


@cache
def _client() -> redis.Redis:
    return redis.Redis.from_url(settings.CORTEX_REDIS_URL, socket_timeout=1, socket_connect_timeout=1)
