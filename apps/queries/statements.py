"""From a question to a validated statement that its caller may run. Nothing here asks the warehouse."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any, TypedDict
from uuid import UUID, uuid5

from sqlglot import exp

from apps.adapters.warehouses import catalog
from apps.adapters.warehouses.tables import full_name
from apps.connectors.models import Connector
from apps.core import jsontext
from apps.core.actor import Actor
from apps.core.errors import Conflict, CortexError, Denied, Invalid, StaleEvidence
from apps.ledger.redaction import MASK, Mask
from apps.metrics import planning
from apps.metrics.governance import serving
from apps.metrics.governance.schemas import spellings
from apps.metrics.planning import Guard, Output, OwnSql, Period, Plan, Query
from apps.metrics.planning.scopes import rules_for
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.members import Calculation, Filled, Node
from apps.metrics.validation import Usage
from apps.sources import cautions, freshness, masking
from apps.sources.models import Source

LONGEST_TITLE = 200


@dataclass(frozen=True)
class Statement:
    model: serving.Approved
    title: str
    request: dict[str, Any]
    sql: str
    parameters: dict[str, Any]
    limit: int
    tables: list[Any]
    """Sources, each with its `staleness`."""
    fields_read: list[str]
    sensitivity: int
    sensitive_columns: tuple[str, ...]
    columns: tuple[Output, ...] = ()
    """Empty for a person's own SQL, whose columns the warehouse names."""
    quotients: frozenset[str] = frozenset()
    """The metrics that come of a division, and so have no exact value."""
    guards: tuple[Guard, ...] = ()
    definitions: dict[str, str] = field(default_factory=dict)
    period: Period | None = None
    warnings: tuple[str, ...] = ()

    @cached_property
    def sql_hash(self) -> str:
        return hashlib.sha256(self.sql.encode()).hexdigest()

    @cached_property
    def constraints(self) -> str:
        return constraints_on(self.model, [table.external_id for table in self.tables])


class Checked(TypedDict):
    """The fields that any statement has."""

    sql: str
    parameters: dict[str, Any]
    tables: list[Any]
    fields_read: list[str]
    sensitivity: int
    sensitive_columns: tuple[str, ...]


def of_metrics(actor: Actor, query: Query, model_name: str | None) -> Statement:
    model = serving.holding(actor, query.metrics, model_name)
    settings = _settings(model)
    model.check_names(query)
    plan = planning.plan(model.prepared, query, model.caller, settings.dialect, settings.row_cap)
    if not model.may_read(plan.tables):
        raise Denied("One of these dimensions comes from a table that you may not read.")
    try:
        usage = _validator(model).check(plan)
    except Invalid as refusal:
        raise Conflict(f"The model {model.model} does not fit its warehouse at present. {refusal.detail}") from None
    metrics = {name.strip(): model.prepared.metrics_called(name)[:1] for name in query.metrics}
    groups = f" by {', '.join(query.group_by)}" if query.group_by else ""
    names = [*(column.name for column in plan.columns), *(asked.field for asked in query.where)]
    return Statement(
        model,
        f"{', '.join(query.metrics)}{groups}"[:LONGEST_TITLE],
        query.model_dump(mode="json", include=set(Query.model_fields), exclude_defaults=True),
        limit=plan.limit,
        columns=plan.columns,
        quotients=frozenset(name for name, found in metrics.items() if any(_divides(one.node) for one in found)),
        guards=plan.guards,
        definitions=plan.definitions,
        period=plan.period,
        warnings=plan.warnings,
        **_checked(actor, model, plan, usage, names),
    )


def of_own_sql(actor: Actor, model: serving.Approved, sql: str) -> Statement:
    limit, own = _settings(model).row_cap, _validator(model).check_own(sql, model.caller)
    return Statement(model, "Own SQL", {"sql": sql}, limit=limit, **_checked(actor, model, own, own, []))


def constraints_on(model: serving.Approved, tables: Iterable[str]) -> str:
    """A hash of what decides which rows of these tables the caller sees. Empty if they have no row constraints."""
    read, home, caller = (
        {name.replace('"', "").lower() for name in tables},
        model.model.settings.home_schema,
        model.caller,
    )
    deciding: dict[str, Any] = {}
    for table in model.prepared.tables.values():
        if table.rules and any(not read.isdisjoint(spellings(name, home)) for name in table.physical):
            rules = rules_for(caller, table)
            deciding[table.name] = rules and [
                [
                    [formula.text for formula in (*rule.filters, rule.field) if formula],
                    sorted(caller.groups) if rule.attribute == "groups" else caller.attributes.get(rule.attribute),
                ]
                for rule in rules
            ]
    return jsontext.fingerprint(deciding) if deciding else ""


def could_ask(model: serving.Approved, request: dict[str, Any]) -> bool:
    """Whether the model lets its caller put a question that was put before."""
    try:
        if "sql" in request:
            _validator(model).check_own(request["sql"], model.caller)
        else:
            planning.plan(model.prepared, Query.model_validate(request), model.caller, model.model.settings.dialect)
    except CortexError:
        return False
    return True


def refuse_masked(actor: Actor, connector_id: UUID, names: Iterable[str]) -> None:
    """Masking the values would not do: a group, a filter or a lowest value gives them away."""
    if fields := masking.fields_for(actor, connector_id):
        for name, shown in Mask(fields).fields(dict.fromkeys(names, 0)).items():
            if shown == MASK:
                raise Denied(f"A grant masks {name} for you, so you may not use it in a query or see what does.")


def _settings(model: serving.Approved) -> Any:
    if not model.connector.reads_enabled:
        raise Denied(f"Reads from {model.connector} are switched off.")
    return model.model.settings


def _checked(actor: Actor, model: serving.Approved, made: Plan | OwnSql, usage: Usage, names: list[str]) -> Checked:
    connector = model.connector
    if not model.may_read(".".join(name) for name in usage.tables):
        raise Denied("The query reads a table that you may not read.")
    last_parts = {name.rpartition(".")[2] for name in names}
    fields_read = sorted({*last_parts, *(column for *_, column in usage.columns)})
    refuse_masked(actor, connector.pk, fields_read)
    tables = _tables(connector, usage)
    return {
        "sql": made.sql,
        "parameters": made.parameters,
        "tables": tables,
        "fields_read": fields_read,
        "sensitivity": max([made.sensitivity, connector.sensitivity, *(one.effective_sensitivity for one in tables)]),
        "sensitive_columns": made.sensitive_columns,
    }


@cache
def _present_tables() -> tuple[str, Any]:
    """Built once, since that takes longer than running it. The last parameter is the ids."""
    present = Source.objects.filter(removed_at=None, problem="", current__isnull=False)
    sql, parameters = present.annotate(staleness=freshness.staleness()).order_by().query.sql_with_params()
    return f"SELECT * FROM ({sql}) present WHERE id = ANY(%s) ORDER BY external_id", parameters  # noqa: S608


def _tables(connector: Connector, usage: Usage) -> list[Any]:
    sql, parameters = _present_tables()
    ids = [uuid5(connector.pk, full_name(*name)) for name in usage.tables]
    tables: list[Any] = list(Source.objects.raw(sql, [*parameters, ids]))
    if len(tables) < len(usage.tables):
        raise Conflict(f"A table that the query needs is no longer in the catalog of {connector}.")
    for table in tables:
        table.connector = connector
        try:
            cautions.require_fresh(table, table.staleness)
        except StaleEvidence as refusal:
            raise StaleEvidence(f"{table}: {refusal.detail}") from None
    return tables


def _validator(model: serving.Approved) -> planning.Validator:
    settings = model.model.settings
    if model.connector.synced_at is None:
        raise Conflict(f"The tables of {model.connector} have not been catalogued yet. Sync it first.")
    return validator_for(model.prepared, model.connector.pk, settings.dialect, settings.home_schema, settings.database)


@lru_cache(maxsize=serving.MODELS_KEPT)
def validator_for(model: Prepared, connector_id: UUID, dialect: str, schema: str, database: str) -> planning.Validator:
    """A model is prepared anew whenever its catalog changes."""
    tables = {(one.schema, one.name): [column.name for column in one.columns] for one in catalog.tables(connector_id)}
    return planning.Validator(model, dialect, tables, default_schema=schema, database=database)


def _divides(node: Node) -> bool:
    if isinstance(node, Filled):
        return _divides(node.operand)
    if isinstance(node, Calculation):
        return _has_quotient(node.formula) or any(map(_divides, node.operands))
    measure, averaged = node.measure, node.accumulation and node.accumulation.period_agg == "average"
    return bool(measure.spec.agg == "average" or averaged or (measure.formula and _has_quotient(measure.formula)))


def _has_quotient(formula: Formula) -> bool:
    """A division in a test does not reach the value, and one by a power of ten is exact."""
    return any(
        not (one.find_ancestor(exp.Predicate) or (isinstance(one, exp.Div) and _is_power_of_ten(one.expression)))
        for one in formula.tree.find_all(exp.Div, exp.Avg)
    )


def _is_power_of_ten(divisor: exp.Expr) -> bool:
    return divisor.is_number and divisor.name.replace(".", "").strip("0") == "1"
