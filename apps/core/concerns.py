"""What is wrong in a workspace and how to mend it, for the dashboard, `cortex apply` and `cortex doctor`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Model


@dataclass(frozen=True)
class Concern:
    about: Model | str
    """A record, or the path of the page where it is mended."""
    text: str


finders: list[Callable[[UUID], Iterator[Concern]]] = []
"""Each app's `hooks` adds its own."""


def find(workspace_id: UUID) -> Iterator[Concern]:
    for finder in finders:
        yield from finder(workspace_id)
