"""Connectors whose documents Cortex keeps itself. A sync has nothing to list, and only fills in their vectors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError

from apps.connectors.kinds import Config, Kind, Link, Listed
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.ledger.changes import Change
from apps.sources import artifacts


class KeptConfig(Config):
    @property
    def address(self) -> str:
        return "Stored in Cortex's database"


def list_documents(link: Link) -> Iterable[Listed]:
    return ()


ARTIFACTS = Kind(
    name=artifacts.TYPE,
    label="Generated artifacts",
    description="Reports and other documents that Cortex generates. Cortex adds this connector itself.",
    config=KeptConfig,
    driver_module=__name__,
    has_documents=True,
    built_in=True,
)


@contextmanager
def reserve_name(actor: Actor, change: Change) -> Iterator[None]:
    record = change.after
    if isinstance(record, Connector) and (record.name == artifacts.NAME) != (record.type == artifacts.TYPE):
        raise ValidationError({"name": f"Cortex keeps what it generates in {artifacts.NAME}, and adds that itself."})
    yield
