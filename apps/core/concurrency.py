"""The two crossings between Django's synchronous code and asyncio."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, ParamSpec, TypeVar

from django.db import close_old_connections

P = ParamSpec("P")
T = TypeVar("T")

_threads = ThreadPoolExecutor(max_workers=12, thread_name_prefix="orm")
_starting = threading.Lock()
_resources: dict[asyncio.AbstractEventLoop, dict[Hashable, Any]] = {}


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs ORM code off the event loop, and returns its connection to the pool afterwards."""
    return await in_thread_of(_threads, partial(function, *args, **kwargs))


async def in_thread_of(threads: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    """`in_thread`, for slow work that must not fill the threads which all calls share."""

    def run() -> T:
        try:
            return work()
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, run)


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine from synchronous code, on one lasting loop whose connection pools are reused."""
    with _starting:
        loop = _background_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(coroutine, loop).result()


def loop_resource(key: Hashable, create: Callable[[], T]) -> T:
    """One shared object per event loop, such as a pool. It must have an asynchronous `close`."""
    resources = _resources.setdefault(asyncio.get_running_loop(), {})
    if key not in resources:
        resources[key] = create()
    return resources[key]


async def close_loop_resources() -> None:
    closing: list[Awaitable[None]] = [
        resource.close() for resource in _resources.pop(asyncio.get_running_loop(), {}).values()
    ]
    await asyncio.gather(*closing)


def close_background_resources() -> None:
    if _background_loop.cache_info().currsize:
        wait_for(close_loop_resources())


@cache
def _background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """Keyed by process, since a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="io", daemon=True).start()
    return loop
