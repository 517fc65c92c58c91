"""The operation log. An operation only names an assertion: what to do about it is worked out when it is applied."""

from collections.abc import Collection
from uuid import UUID

from apps.core import sql
from apps.core.actor import Actor
from apps.graph.models import Correction
from apps.graph.projection import admission
from apps.graph.projection.models import AdmittedSource, Projection
from apps.graph.store import Change

_INSERT = "INSERT INTO graph_operation (projection_id, can_wait, assertion_id)"
_LOG = f"{_INSERT} SELECT %(workspace)s, %(can_wait)s, id"
_LISTED = f"""
    {_INSERT} SELECT %(workspace)s, %(can_wait)s AND erased_at IS NULL, id
    FROM unnest(%(ids)b::uuid[]) id JOIN graph_assertion USING (id)
"""  # noqa: S608
# What is retired may still be in Neo4j, with its removal at the end of a backlog.
_MAY_BE_THERE = "(retired_at IS NULL OR EXISTS (SELECT FROM graph_placement WHERE assertion_id = graph_assertion.id))"
_OF_ENTITIES = f"""
    {_LOG} FROM graph_assertion
    WHERE workspace_id = %(workspace)s AND {_MAY_BE_THERE}
      AND (subject = ANY(%(ids)b::bigint[]) OR object = ANY(%(ids)b::bigint[]))
"""
# By subject, so that the names of an entity that many sources give are gathered in few batches.
_OF_SOURCES = f"""
    {_LOG} FROM graph_assertion
    WHERE (source_id = ANY(%(ids)b) OR via_id = ANY(%(ids)b)) AND {_MAY_BE_THERE} ORDER BY subject
"""
_DELETED = f"""
    {_LOG} FROM (SELECT assertion_id AS id FROM graph_placement WHERE projection_id = %(workspace)s) placed
    WHERE NOT EXISTS (SELECT FROM graph_assertion WHERE id = placed.id)
"""  # noqa: S608


def hear(change: Change) -> None:
    """One of `store.listeners`."""
    if not Projection.objects.filter(pk=change.workspace_id).exists():
        return
    _add(_LISTED, change.workspace_id, change.assertions, can_wait=True)
    add_entities(change.workspace_id, change.entities, can_wait=False)


def add_entities(workspace_id: UUID, numbers: Collection[int], *, can_wait: bool) -> None:
    if not (numbers := set(numbers)):
        return
    splits = Correction.objects.filter(workspace=workspace_id, kind=Correction.Kind.SPLIT).order_by("-made_at")
    for entity, into in splits.values_list("entity", "into"):
        if into in numbers:  # its assertions are stored under the entity that it was split from
            numbers.add(entity)
    _add(_OF_ENTITIES, workspace_id, numbers, can_wait=can_wait)


def review_sources(reader: Actor, only: Collection[UUID] | None = None) -> None:
    """Logs the assertions of sources that have come to be admitted, or ceased to be.

    That follows from sources, rules, connectors, grants, groups and the time, so it is compared and not listened for.
    """
    now, before = admission.sources(reader), AdmittedSource.objects.filter(projection=reader.workspace_id)
    if only is not None:
        now, before = now.filter(pk__in=only), before.filter(pk__in=only)
    now_ids, before_ids = now.values_list("pk", flat=True), before.values_list("pk", flat=True)
    if expelled := list(before_ids.difference(now_ids)):
        sql.query("DELETE FROM graph_admittedsource WHERE source_id = ANY(%b)", [expelled])
        _add(_OF_SOURCES, reader.workspace_id, expelled, can_wait=False)
        if sql.query("SELECT count(*) FROM sources_source WHERE id = ANY(%b)", [expelled]) != [(len(expelled),)]:
            _add(_DELETED, reader.workspace_id, expelled, can_wait=False)  # with their connector, and untold
    if admitted := list(now_ids.difference(before_ids)):
        statement = "INSERT INTO graph_admittedsource (projection_id, source_id) SELECT %s, unnest(%b::uuid[])"
        sql.query(statement, [reader.workspace_id, admitted])
        _add(_OF_SOURCES, reader.workspace_id, admitted, can_wait=True)


def _add(statement: str, workspace_id: UUID, ids: Collection[object], *, can_wait: bool) -> None:
    if ids:
        sql.query(statement, {"workspace": workspace_id, "ids": list(ids), "can_wait": can_wait})
