"""What a process keeps open to upstreams: a pool or a program for each connector and credential holder."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from apps.connectors.credentials import Credential
from apps.connectors.kinds import Link
from apps.core.concurrency import loop_resource

T = TypeVar("T")

MOST_HOLDERS = 100
"""For each connector. Past it, the line that was used longest ago is closed."""
IDLE_SECONDS = 30 * 60


@contextmanager
def line_to(link: Link, credential: Credential | None, open_line: Callable[[Link], T]) -> Iterator[T]:
    """What `open_line` makes must have an asynchronous `close`, which waits until no call uses it."""
    lines = loop_resource(_Lines, _Lines)
    line = lines.find(link, credential.holder if credential else "", open_line)
    line.calls += 1
    try:
        yield line.resource
    finally:
        line.calls -= 1
        line.used_at = time.monotonic()
        if line.retired:
            lines.retire(line)


@dataclass(eq=False)
class _Line:
    resource: Any
    opened_for: tuple[Any, ...]
    used_at: float = 0
    calls: int = 0
    retired: bool = False


class _Lines:
    def __init__(self) -> None:
        self._by_connector: dict[UUID, OrderedDict[str, _Line]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._retire_idle()

    def find(self, link: Link, holder: str, open_line: Callable[[Link], Any]) -> _Line:
        secrets = [(secret.pk, secret.version) for secret in (link.secret, *link.secrets.values()) if secret]
        settings = (link.config, link.trusted, secrets)
        held = self._by_connector.setdefault(link.connector_id, OrderedDict())
        if holder in held and held[holder].opened_for != settings:
            self.retire(held.pop(holder))
        if holder not in held:
            held[holder] = _Line(open_line(link), settings)
        held.move_to_end(holder)
        if len(held) > MOST_HOLDERS:
            self.retire(held.popitem(last=False)[1])
        return held[holder]

    def retire(self, line: _Line) -> None:
        line.retired = True
        if not line.calls:
            closing = asyncio.create_task(line.resource.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        self._timer.cancel()
        kept = [line.resource.close() for held in self._by_connector.values() for line in held.values()]
        await asyncio.gather(*kept, *self._closing)

    def _retire_idle(self) -> None:
        """This also ends the program of a connector that was removed or switched off."""
        for held in self._by_connector.values():
            for holder, line in list(held.items()):
                if not line.calls and time.monotonic() - line.used_at > IDLE_SECONDS:
                    self.retire(held.pop(holder))
        self._timer: asyncio.TimerHandle = asyncio.get_running_loop().call_later(60, self._retire_idle)
