"""Matches sources to the rules of their connector."""

from collections.abc import Sequence

from apps.connectors.models import Connector
from apps.sources.models import Source


def assign(connector: Connector, sources: Sequence[Source]) -> None:
    """Sets the `ruling` of sources that are about to be written."""
