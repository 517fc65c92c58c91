"""Queries in a source's impact, and as runs for OpenLineage."""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import Q, QuerySet

from apps.core.actor import STAFF, Actor
from apps.ledger.models import Event
from apps.provenance.runs import of_call
from apps.queries.models import QueryRun
from apps.sources.lineage import Reporter, Run
from apps.sources.reliance import Dependent, Kind, Subject


def runs_on(subject: Subject) -> QuerySet[QueryRun]:
    runs = QueryRun.objects.filter(workspace=subject.workspace_id, table_versions__overlap=subject.own)
    return runs.select_related("connector").defer("result")


def describe(actor: Actor, runs: Sequence[QueryRun], subject: Subject) -> list[Dependent]:
    def page_of(run: QueryRun) -> str:
        may_open = actor.has_role(STAFF) or actor.principal.id in (run.principal_id, run.acted_for_id)
        return run.get_absolute_url() if may_open else ""

    return [
        Dependent(
            run.pk,
            run.created_at,
            f"A query of {run.connector}",
            run.principal_id,
            run.acted_for_id,
            run.status,
            path=page_of(run),
        )
        for run in runs
    ]


def as_run(event: Event) -> Run:
    """The event of a query that succeeded cites its result first, and then its tables."""
    cited, made = event.source_versions or [], int(event.type == "call.succeeded")
    return replace(of_call(event), inputs=cited[made:], outputs=cited[:made], connector_id=event.connector_id)


IMPACT = Kind("queries", "Queries", runs_on, "created_at", describe)
LINEAGE = Reporter(Q(type__in=["call.succeeded", "call.failed"], tool__in=["metric_query", "sql_query"]), as_run)
