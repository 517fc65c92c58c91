"""The trace that the events of the current request or job belong to."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_TRACEPARENT = re.compile(r"00-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}")


@dataclass(frozen=True, slots=True)
class Span:
    trace_id: str = field(default_factory=lambda: os.urandom(16).hex())
    parent_id: str | None = None
    id: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.id}-01"


_current: ContextVar[Span | None] = ContextVar("span", default=None)


def current() -> Span:
    return _current.get() or Span()


@contextmanager
def span(traceparent: str | None = None) -> Iterator[Span]:
    """Opens a span under a W3C `traceparent`, else under the current span, else in a new trace."""
    if match := _TRACEPARENT.fullmatch(traceparent or ""):
        opened = Span(match[1], match[2])
    elif parent := _current.get():
        opened = Span(parent.trace_id, parent.id)
    else:
        opened = Span()
    token = _current.set(opened)
    try:
        yield opened
    finally:
        _current.reset(token)
