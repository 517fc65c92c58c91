"""The type of connector that holds uploads and notes."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from pydantic import Field

from apps.adapters import kept
from apps.connectors.kinds import Kind
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.errors import Invalid
from apps.identity.audiences import Directory
from apps.ledger.changes import Change


class LibraryConfig(kept.KeptConfig):
    contributors: list[str] = Field(
        [],
        description="Who may add to it, besides stewards and admins: everyone, group:NAME, user:NAME or service:NAME.",
        max_length=200,
    )


KIND = Kind(
    name="library",
    label="Library",
    description="Files that people upload and notes that they write, stored in Cortex.",
    config=LibraryConfig,
    driver_module=kept.__name__,
    has_documents=True,
)


@contextmanager
def check_contributors(actor: Actor, change: Change) -> Iterator[None]:
    """Settings are validated without a workspace, so the names are looked up here."""
    library = change.after
    if isinstance(library, Connector) and library.type == KIND.name:
        directory = Directory(actor.workspace_id)
        try:
            for name in library.config.get("contributors", ()):
                directory.key_of(name)
        except ValidationError as error:
            raise Invalid.from_fields({"config": {"contributors": error.messages}}) from None
    yield
