"""Keeps the graph in step with its sources. It is one of `publishing.subscribers`."""

from collections.abc import Collection, Sequence
from uuid import UUID

from apps.connectors.models import Connector
from apps.graph import store
from apps.sources.models import SourceVersion
from apps.sources.publishing import Progress


def replace(connector: Connector, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
    """What an extractor found in a replaced version stays, with a warning, until it has read the new one."""
    replaced = set(source_ids)
    if renewed := [version for version in versions if version.source_id in replaced]:
        store.carry_over(connector.workspace_id, renewed)
    if removed := replaced - {version.source_id for version in versions}:
        store.retire_sources(connector.workspace_id, removed)


def catch_up(connector_id: UUID, progress: Progress) -> None:
    """Nothing here is slow."""
