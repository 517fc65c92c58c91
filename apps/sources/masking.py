"""A document's text as one reader may have it."""

from collections.abc import Callable
from uuid import UUID

from apps.core.actor import Actor
from apps.ledger.redaction import Mask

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
    return mask.echoes(mask.fields(text))
