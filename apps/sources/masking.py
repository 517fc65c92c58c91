"""A document's text as one reader may have it."""

from collections.abc import Callable
from functools import lru_cache
from uuid import UUID

from apps.core.actor import Actor
from apps.ledger.redaction import MASK, Mask
from apps.sources.models import SourceVersion

ABOVE_LINKS = "Links in this file:\n"
"""Heads the list that follows a text. A link may have stood in a masked field, so no reader with one has the list."""

field_finders: list[Callable[[Actor, UUID], frozenset[str]]] = []
"""Each names the fields that are masked for an actor on a connector."""


def fields_for(actor: Actor, connector_id: UUID) -> frozenset[str]:
    return frozenset[str]().union(*(find(actor, connector_id) for find in field_finders))


def for_reader(actor: Actor, connector_id: UUID, text: str) -> str:
    return hide(fields_for(actor, connector_id), text)


def hide(fields: frozenset[str], text: str) -> str:
    if not fields:
        return text
    mask = Mask(fields)
    body, heading, links = text.rpartition(f"\n\n{ABOVE_LINKS}")
    if heading and "\n\n" not in links:
        return mask.echoes(mask.fields(body)) + heading + MASK
    return mask.echoes(mask.fields(text))


def part_for_reader(actor: Actor, connector_id: UUID, version_id: UUID, part: str) -> str:
    """A passage, heading or title, which may repeat a value that is labelled elsewhere in its version."""
    fields = fields_for(actor, connector_id)
    return _having_read(version_id, fields).echoes(hide(fields, part)) if fields else part


@lru_cache(maxsize=128)
def _having_read(version_id: UUID, fields: frozenset[str]) -> Mask:
    mask = Mask(fields)
    mask.fields(SourceVersion.objects.values_list("text", flat=True).get(pk=version_id))
    mask.echoes("")  # after which it changes no more, and threads can share it
    return mask
