"""Puts each member of a model through the planner and the validator, so that no query is the first to be refused."""

from collections.abc import Callable, Iterator
from functools import partial

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid, TooLarge
from apps.metrics.planning import Caller, Plan, Query, Validator, plan
from apps.metrics.planning.approving import Catalog
from apps.metrics.planning.combining import roll_up
from apps.metrics.planning.dialects import DIALECTS
from apps.metrics.planning.scopes import Scope
from apps.metrics.planning.statements import Statement, where
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.members import Edge, Field, Metric, Table
from apps.metrics.semantic.names import METRIC_TIME

CLEARED = Caller(clearance=Sensitivity.RESTRICTED)

Refusals = dict[str, Invalid | TooLarge]
"""By member, named in lower case as in a `Problem`."""


def refusals(model: Prepared, dialect: str, catalog: Catalog, default_schema: str, database: str = "") -> Refusals:
    """Nothing is asked of the warehouse. A refused table stands for its dimensions and joins."""
    validator = Validator(model, dialect, catalog, default_schema=default_schema, database=database)
    return _Rehearsal(model, dialect, validator).run()


def reason(refusal: Invalid | TooLarge) -> str:
    """For the model's authors, who are the ones to approve things."""
    text = refusal.detail.replace("There is no approved ", "There is no ")
    return f"{text} The model's `functions` can approve it." if text.startswith("The function ") else text


class _Rehearsal:
    def __init__(self, model: Prepared, dialect: str, validator: Validator) -> None:
        self._model, self._dialect, self._validator = model, dialect, validator
        self._found: Refusals = {}

    def run(self) -> Refusals:
        for key, table in self._model.tables.items():
            place = f"tables.{key}"
            if self._passes(place, partial(self._read, table, lambda scope: [])):
                for member, write in _parts(table):
                    self._passes(f"{place}.{member}", partial(self._read, table, write))
        for key, metric in self._model.metrics.items():
            self._passes(f"metrics.{key}", partial(self._ask, metric))
        return self._found

    def _passes(self, member: str, attempt: Callable[[], None]) -> bool:
        try:
            attempt()
        except (Invalid, TooLarge) as refusal:
            self._found[member] = refusal
        return member not in self._found

    def _read(self, table: Table, write: Callable[[Scope], list[str]]) -> None:
        scope = Scope(Statement(self._model, DIALECTS[self._dialect], CLEARED, roll_up), table, constrained=False)
        tests = [f"({value}) IS NULL" for value in write(scope)]
        self._validator.check_text(scope.statement.guard(scope.clause() + where(tests), "").sql)

    def _ask(self, metric: Metric) -> None:
        def planned_by(*groups: str) -> Plan:
            query = Query.model_validate({"metrics": [metric.spec.name], "group_by": list(groups)})
            return plan(self._model, query, CLEARED, self._dialect)

        try:
            planned = planned_by()
        except Invalid:
            if not any(leaf.offsets or leaf.accumulation for leaf in metric.leaves):
                raise
            planned = planned_by(METRIC_TIME)
        self._validator.check(planned)


def _parts(table: Table) -> Iterator[tuple[str, Callable[[Scope], list[str]]]]:
    if table.rules:
        yield "row_constraints", _constraints
    for key, dimension in table.dimensions.items():
        yield f"{'entities' if dimension.entity else 'dimensions'}.{key}", partial(_value, Field((), dimension))
    for edge in table.edges:
        yield f"joins.{edge.name.lower()}", partial(_joined, edge)


def _constraints(scope: Scope) -> list[str]:
    return [scope.formula(one) for rule in scope.table.rules for one in (*rule.filters, rule.field) if one]


def _value(field: Field, scope: Scope) -> list[str]:
    return [scope.value(field)]


def _joined(edge: Edge, scope: Scope) -> list[str]:
    scope.follow((edge,))
    return []
