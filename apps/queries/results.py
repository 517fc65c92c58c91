"""A result is a source of its warehouse, derived from the tables that it read.

The source's text describes it. The rows stay with the run, since no text could be masked by column.
"""

import hashlib
from dataclasses import asdict, replace
from datetime import timedelta
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from sqlglot import exp

from apps.adapters.warehouses.engines import Result
from apps.adapters.warehouses.querying import Cancelled
from apps.connectors.kinds import Permission, SourceKind
from apps.connectors.models import Connector
from apps.core import jsontext, sql
from apps.core.actor import Actor
from apps.core.errors import CortexError, Denied, NotFound
from apps.core.registry import BUILTINS, Evidence
from apps.gate import errands
from apps.gate.models import Call
from apps.grants.decision import Verdict, decide
from apps.grants.policy import current
from apps.ledger.recording import Entry
from apps.metrics.governance import serving
from apps.metrics.validation import parsing
from apps.queries import cutting, previews, statements, values
from apps.queries.models import QueryPolicy, QueryRun
from apps.queries.shapes import Column, QueryCitation, QueryResult
from apps.queries.statements import Statement
from apps.sources import retention
from apps.sources.models import CitationPolicy, Source, SourceVersion, Staleness

ERASED = "The rows of this result were erased at the end of their retention. Run the query again."
ERASED_AT_ONCE = 500
LEAST_FRESH_FIRST = [Staleness.EXPIRED, Staleness.STALE, Staleness.UNKNOWN, Staleness.FRESH]


def keep(
    actor: Actor,
    run_id: UUID,
    statement: Statement,
    fetched: Result,
    sensitivity: int,
    kept_for: timedelta,
    *,
    was_held: bool,
) -> QueryResult:
    """Written without `publishing`, whose turns would queue queries behind each other and behind a sync."""
    now, version_id = timezone.now(), uuid4()
    source = Source.of(
        statement.model.connector,
        f"results/{run_id}",
        kind=SourceKind.QUERY_RESULT,
        current_id=version_id,
        derived_from=sorted(table.pk for table in statement.tables),
        sensitivity=sensitivity,
        citation_policy=CitationPolicy.QUERY,
        permission=Permission.ALLOWED,
        read_as=actor.principal.name,
        observed_at=now,
    )
    if was_held or statement.constraints or "sql" in statement.request:
        owner = actor.owner
        source.inherits_readers, source.readers = False, [key for key in owner.keys if key.endswith(str(owner.id))]
    result = _result(run_id, statement, fetched, source)
    text = _description(result)
    version = SourceVersion(
        id=version_id,
        workspace_id=actor.workspace_id,
        source=source,
        number=1,
        title=statement.title,
        uri=result.citation.url,
        text=text,
        content_hash=hashlib.sha256(text.encode()).hexdigest(),
        observed_at=now,
        call_id=run_id,
        drawn_from=[table.version_id for table in result.citation.tables],
    )
    sql.copy_rows([source])
    sql.copy_rows([version])
    if not QueryRun.objects.filter(pk=run_id, status=QueryRun.Status.RUNNING).update(
        status=QueryRun.Status.SUCCEEDED,
        finished_at=now,
        row_count=len(result.rows),
        truncated=result.truncated,
        source=source,
        result=result,
        kept_until=now + kept_for,
    ):
        raise Cancelled("The query was cancelled.")
    return result.drawn_from(evidence_of(result, sensitivity))


def evidence_of(result: QueryResult, sensitivity: int) -> Evidence:
    """The ledger keeps no rows, which would outlast their retention there."""
    citation = result.citation
    told = {"sql_hash": citation.sql_hash, "row_count": citation.row_count, "truncated": result.truncated}
    return Evidence(told, [citation.version_id, *(table.version_id for table in citation.tables)], sensitivity)


def read(actor: Actor, run_id: UUID) -> QueryResult:
    """For an actor who could have had the same rows by asking now. An approval counts only for its caller."""
    readable = QueryRun.objects.filter(Source.readable(actor, "source__"), workspace=actor.workspace_id)
    run = readable.select_related("source").filter(pk=run_id).first()
    models = [model for model in serving.approved_for(actor) if model.connector.pk == run.connector_id] if run else []
    if not (run and run.source and models):
        raise NotFound("There is no such result, or you may not see it.")
    errands.refuse_denied(actor, "metric_query", run.connector_id, run.request)
    if actor.principal.id not in (run.principal_id, run.acted_for_id):
        _refuse_unless_shared(actor, run, models[0].connector)
    statements.refuse_masked(actor, run.connector_id, run.fields_read)
    if statements.constraints_on(models[0], run.tables) not in ("", run.constraints):
        raise Denied("Your row constraints have changed since this result was made. Run the query again.")
    if models[0].number != run.model_version and not statements.could_ask(models[0], run.request):
        raise Denied("The model has changed since this result was made, and you could not ask for it now.")
    if run.result is None:
        raise NotFound(ERASED)
    result = QueryResult.model_validate(run.result)
    return result.drawn_from(evidence_of(result, run.source.effective_sensitivity))


def _refuse_unless_shared(actor: Actor, run: QueryRun, connector: Connector) -> None:
    if run.approval_id or "sql" in run.request:
        raise Denied("This result is its caller's alone. Run the query yourself.")
    policy = QueryPolicy.objects.filter(connector=connector).first() or QueryPolicy(connector=connector)
    tool = BUILTINS["metric_query"]
    verdicts = {
        decide(current(actor), actor, asked, timezone.now(), run.request).verdict
        for asked in (tool, replace(tool, connector_id=connector.pk))
    }
    if Verdict.HOLD in verdicts or run.sensitivity > policy.highest_unheld:
        raise Denied("This query would wait for approval if you asked it. Run it yourself.")


def is_open_to(actor: Actor, run_id: UUID) -> bool:
    try:
        read(actor, run_id)
    except CortexError:
        return False
    return True


def erase_old() -> None:
    while _erase_some() == ERASED_AT_ONCE:
        pass


@transaction.atomic
def _erase_some() -> int:
    now = timezone.now()
    due = QueryRun.objects.filter(kept_until__lte=now).select_for_update(skip_locked=True, no_key=True)
    rows = list(due.values_list("pk", "source", "workspace", "connector")[:ERASED_AT_ONCE])
    run_ids, source_ids = [row[0] for row in rows], [row[1] for row in rows]
    QueryRun.objects.filter(pk__in=run_ids).update(result=None, kept_until=None)
    Call.objects.filter(pk__in=run_ids).update(result=None, problem=NotFound(ERASED).as_problem())
    Source.objects.filter(pk__in=source_ids).update(removed_at=now)
    versions = SourceVersion.objects.filter(source__in=source_ids)
    versions.update(valid_until=now)
    for workspace_id, connector_id in {row[2:] for row in rows}:
        for follow in retention.on_purged:
            follow(workspace_id, dict(versions.filter(source__connector=connector_id).values_list("pk", "source")))
        told = {"runs": [row[0] for row in rows if row[3] == connector_id]}
        Entry(Actor.system(workspace_id), "query.erased", told, connector_id, connector_id).record()
    return len(rows)


def _result(run_id: UUID, statement: Statement, fetched: Result, source: Source) -> QueryResult:
    columns = _columns(statement, fetched)
    forms = [(column.type == "date", column.name in statement.quotients) for column in columns]
    rows = [
        [
            values.as_json(value, is_date=is_date, is_quotient=is_quotient)
            for value, (is_date, is_quotient) in zip(row, forms, strict=True)
        ]
        for row in fetched.rows
    ]
    cut = [f"Only the first {len(rows):,} rows are here; there are more."] if fetched.truncated else []
    return QueryResult.model_construct(
        run_id=run_id,
        columns=[column.name for column in columns],
        rows=rows,
        truncated=fetched.truncated,
        column_details=columns,
        cut_periods=cutting.cut_periods(statement, columns, rows),
        citation=_citation(statement, source, len(rows)),
        warnings=[*cut, *previews.warnings(statement)],
        **previews.meaning(statement),
    )


def _columns(statement: Statement, fetched: Result) -> list[Column]:
    """What neither the model nor the catalog says of a column, its values do."""
    columns = [Column(**asdict(column)) for column in statement.columns]
    columns = columns or [Column(name=name, role="group", type=None, label=name) for name in fetched.columns]
    aggregated = set() if statement.columns else _aggregated(statement, len(columns))
    for place, column in enumerate(columns):
        if column.type is None:
            known = [row[place] for row in fetched.rows if row[place] is not None]
            column.type = values.type_of(known[0]) if known else None
            # A whole number that is only selected or grouped by, such as a year or an id, names its row.
            if column.type == "number" and not statement.columns:
                column.role = "metric" if place in aggregated or not all(map(values.is_whole, known)) else "group"
    return columns


def _aggregated(statement: Statement, count: int) -> set[int]:
    """The places of the aggregates in a person's own SQL, if it lists its columns."""
    query = parsing.parse(statement.request["sql"], statement.model.model.settings.dialect)
    listed = query.selects if isinstance(query, exp.Query) and len(query.selects) == count else []
    return {place for place, column in enumerate(listed) if column.find(exp.AggFunc)}


def _citation(statement: Statement, source: Source, row_count: int) -> QueryCitation:
    assert source.current_id is not None
    assert source.observed_at is not None
    tables, name = previews.tables(statement), source.connector.name
    ran = f"run {source.observed_at:%Y-%m-%d %H:%M} UTC, {row_count:,} row{'' if row_count == 1 else 's'}"
    return QueryCitation(
        label=f"{name}: {statement.title}, {ran}, SQL {statement.sql_hash[:12]}",
        url=f"{settings.CORTEX_BASE_URL}/queries/results/{source.current_id}/",
        source_id=source.pk,
        version_id=source.current_id,
        connection=name,
        tables=tables,
        metrics=list(statement.definitions),
        model_version=statement.model.number,
        sql_hash=statement.sql_hash,
        ran_at=source.observed_at,
        row_count=row_count,
        freshness=min((table.staleness for table in tables), key=LEAST_FRESH_FIRST.index, default=Staleness.UNKNOWN),
    )


def _description(result: QueryResult) -> str:
    citation = result.citation
    salted = jsontext.dumps([result.run_id, result.sql, result.parameters, result.rows])
    return "\n".join(
        [
            f"The result of the query {result.run_id} of {citation.connection}, which metric_result gives.",
            *(f"{name}: {definition}" for name, definition in result.definitions.items()),
            f"Tables: {', '.join(f'{table.name} ({table.staleness})' for table in citation.tables)}",
            f"Rows: {citation.row_count:,}{', and more that were cut off' if result.truncated else ''}",
            f"SQL hash: {citation.sql_hash}",
            f"Result hash: {hashlib.sha256(salted.encode()).hexdigest()}",
        ]
    )
