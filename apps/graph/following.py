"""Keeps the graph in step with its sources. It is one of `publishing.subscribers`."""

from collections.abc import Collection, Sequence
from uuid import UUID

from django.db.models import Q, QuerySet

from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.graph import store
from apps.graph.models import Assertion, Status
from apps.graph.vocabulary import NAMING
from apps.sources.models import SourceVersion
from apps.sources.publishing import Progress
from apps.sources.reliance import Dependent, Kind, Subject


def replace(connector: Connector, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
    """What an extractor found in a replaced version stays, with a warning, until it has read the new one."""
    replaced = set(source_ids)
    if renewed := [version for version in versions if version.number > 1]:
        store.carry_over(connector.workspace_id, renewed)
    if removed := replaced - {version.source_id for version in versions}:
        store.retire_sources(connector.workspace_id, removed)


def catch_up(connector_id: UUID, progress: Progress) -> None:
    """Nothing here is slow."""


def erase(workspace_id: UUID, versions: dict[UUID, UUID]) -> None:
    """A dictionary's old names are in retired assertions of other sources, so those go too."""
    sources = set(versions.values())
    theirs = Q(source__in=sources, version__in=versions) | Q(via__in=sources, retired_at__isnull=False)
    store.erase(workspace_id, Assertion.objects.filter(theirs))


def _resting_on(subject: Subject) -> QuerySet[Assertion]:
    versions = SourceVersion.objects.filter(pk__in=subject.versions).order_by()
    current = list(versions.filter(valid_until=None).values_list("source", flat=True))
    theirs = Q(source__in=set(versions.values_list("source", flat=True)), version__in=subject.versions)
    live = Assertion.objects.filter(theirs | Q(via__in=current), workspace=subject.workspace_id, retired_at=None)
    return live.exclude(predicate__in=NAMING).exclude(status=Status.REJECTED)


def _describe(actor: Actor, assertions: Sequence[Assertion], subject: Subject) -> list[Dependent]:
    """Even a predicate is content, so it is given only to a reader."""
    readable = Assertion.objects.visible_to(actor).filter(pk__in=[one.pk for one in assertions])
    predicates = dict(readable.values_list("pk", "predicate"))
    return [
        Dependent(
            one.pk,
            one.observed_at,
            f"A fact: {predicates[one.pk].replace('_', ' ')}" if one.pk in predicates else "A fact",
            one.asserted_by,
            status=one.status,
            how="" if one.version_id in subject.own else "through something drawn from it",
        )
        for one in assertions
    ]


FACTS = Kind("facts", "Facts in the graph", _resting_on, "observed_at", _describe)
