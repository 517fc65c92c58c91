"""Proposes a first model from a warehouse's catalog: its keys give the joins, and its columns the rest."""

import re
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from sqlglot import Dialect, exp

from apps.adapters.warehouses.tables import Column, ForeignKey, Table
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid
from apps.metrics.governance import versions
from apps.metrics.governance.schemas import Schema, family
from apps.metrics.models import ModelVersion

MOST_TABLES = 200

_PERSONAL = re.compile(
    r"(^|_)(e_?mail|(tele)?phone|mobile|fax|birth\w*|dob|born|salary|salaries|wages?|ssn|social_security|passport|iban"
    r"|card_number|tax_id|national_id|(first|last|full|given|family|middle)_?name|surname|address|street|post(al)?_?code"
    r"|zip(code)?|ip|password|gender)\d*(_|$)"
)
_PAY = re.compile(r"salar|wage")
_PEOPLE = re.compile(r"(^|_)(customer|employee|user|person|people|member|contact|patient|staff)s?$")
_IDENTIFIER = re.compile(r"(^|_)(id|uuid|guid|key|code|no|nr|number|sku|ref|zip|postcode|to|by|parent|manager|owner)$")
_NOT_A_QUANTITY = re.compile(
    r"(^|_)(year|quarter|month|week|day|hour|status|type|level|rank|version|is|has|flag)$|^is_"
)
_PER_UNIT = re.compile(r"(^|_)(price|rate|ratio|percent\w*|pct|score|rating|age|balance|lat\w*|lon\w*|lng|avg)(_|$)")
_AUDIT_TIME = re.compile(r"(^|_)(updated|modified|deleted|loaded|synced)(_|$)")


@transaction.atomic
def draft(actor: Actor, connector: Connector) -> ModelVersion:
    """From the tables that the actor may read."""
    model = versions.model_of(actor, connector)
    if model.draft or model.approved_number:
        raise Conflict(f"{model} has a definition already. Edit that instead.")
    schema = Schema(model, actor)
    if not schema.tables:
        raise Invalid(f"{model.connector} has no tables that you may read. Sync it, and check that you are a reader.")
    return versions.store(actor, model.connector, propose(schema)).version


def propose(schema: Schema) -> dict[str, Any]:
    tables = schema.tables
    if len(tables) > MOST_TABLES:
        raise Invalid(f"A starter model takes up to {MOST_TABLES} tables. Narrow the connector's `schemas`.")
    proposal = _Proposal(schema)
    return {"tables": [proposal.table(table) for table in tables], "metrics": proposal.metrics}


def words(name: str) -> str:
    """`InvoiceLine` and `Invoice line` as `invoice_line`."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()[:50] or "unnamed"


def _singular(name: str) -> str:
    return re.sub(r"ies$", "y", name) if name.endswith("ies") else re.sub(r"(?<=ss|ch|sh)es$|(?<![su])s$", "", name)


def _unused(name: str, taken: set[str]) -> str:
    found = next(one for one in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if one not in taken)
    taken.add(found)
    return found


class _Proposal:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.metrics = schema, list[dict[str, Any]]()
        self._metric_names: set[str] = set()
        taken: set[str] = set()
        self.tables = {(table.schema, table.name): table for table in schema.tables}
        self.names = {
            at: _unused(words(at[1]), taken) for at in sorted(self.tables, key=lambda at: at[0] != schema.home)
        }
        self.keys = {at: table.primary_key or _likely_key(table) for at, table in self.tables.items()}

    def table(self, table: Table) -> dict[str, Any]:
        at = (table.schema, table.name)
        name, references = self.names[at], list(self._references(table))
        keys = {*self.keys[at], *(column for key in references for column in key.columns)}
        personal = {column.name for column in table.columns if _is_personal(column, name)}
        dimensions, measures, taken = [], [{"name": "row_count", "agg": "count"}], {"metric_time"}
        self._metric(f"{_singular(name)}_count", f"{name}.row_count")
        for column in table.columns:
            own, kind = _unused(words(column.name), taken), family(column.type, self.schema.dialect)
            member = {"name": own, "description": column.comment, "expr": self._sql(column.name, unless=own)}
            is_label = column.name in keys or _IDENTIFIER.search(own) or _NOT_A_QUANTITY.search(own)
            if kind == "number" and not is_label and (column.name not in personal or _PAY.search(own)):
                agg, word = ("average", "average") if _PER_UNIT.search(own) else ("sum", "total")
                measures.append(member | {"name": f"{own}_{agg}", "agg": agg, "expr": self._sql(column.name)})
                self._metric("_".join([name, own] if own == word else [name, word, own]), f"{name}.{own}_{agg}")
            elif kind != "other" and (column.name not in keys or column.name in self.keys[at]):
                dimensions.append(member | ({"type": "time"} if kind == "time" else {}))
        times = [one["name"] for one in dimensions if one.get("type") == "time"]
        physical = ".".join(map(self._quoted, at[table.schema == self.schema.home :]))
        return {
            "name": name,
            "description": table.comment,
            "table": None if physical == name else physical,
            "key": [self._sql(column) for column in self.keys[at]],
            "time": min(times, key=lambda one: bool(_PERSONAL.search(one) or _AUDIT_TIME.search(one)), default=None),
            "column_sensitivity": dict.fromkeys(sorted(personal), "confidential"),
            "dimensions": dimensions,
            "measures": [one | self._time_of(table, references, bool(times)) for one in measures],
            "joins": list(self._joins(table, references)),
        }

    def _metric(self, name: str, measure: str) -> None:
        self.metrics.append({"name": _unused(name[:110], self._metric_names), "measure": measure})

    def _references(self, table: Table) -> Iterator[ForeignKey]:
        """Files and many warehouses declare no keys, so there a column that is named after another table counts."""
        yield from (key for key in table.foreign_keys if (key.to_schema, key.to_table) in self.tables)
        for column in table.columns if not table.foreign_keys else ():
            for (schema, name), other in self.tables.items():
                key = self.keys[schema, name]
                if other is not table and schema == table.schema and len(key) == 1:
                    types = {family(one.type, self.schema.dialect) for one in other.columns if one.name == key[0]}
                    is_named_so = words(column.name) == f"{_singular(words(name))}_id"
                    if is_named_so and types == {family(column.type, self.schema.dialect)}:
                        yield ForeignKey([column.name], schema, name, key)

    def _joins(self, table: Table, references: list[ForeignKey]) -> Iterator[dict[str, Any]]:
        own = self.names[table.schema, table.name]
        targets, taken = [self.names[key.to_schema, key.to_table] for key in references], set(self.names.values())
        for key, target in zip(references, targets, strict=True):
            needs_role = target == own or targets.count(target) > 1
            yield {
                "to": target,
                "name": _unused(words(key.columns[0]).removesuffix("_id"), taken) if needs_role else None,
                "keys": dict(zip(map(self._sql, key.columns), map(self._sql, key.to_columns), strict=True)),
            }

    def _time_of(self, table: Table, references: list[ForeignKey], has_own: bool) -> dict[str, str]:
        """An invoice's lines are dated as the invoice is."""
        for key in references if not has_own else ():
            parent, name = self.tables[key.to_schema, key.to_table], self.names[key.to_schema, key.to_table]
            times = [one for one in parent.columns if family(one.type, self.schema.dialect) == "time"]
            is_only = [(other.to_schema, other.to_table) for other in references].count(
                (parent.schema, parent.name)
            ) == 1
            if len(times) == 1 and is_only and words(table.name).startswith(f"{_singular(name)}_"):
                return {"time": f"{name}.{words(times[0].name)}"}
        return {}

    def _sql(self, column: str, unless: str = "") -> Any:
        return None if column == unless else column if re.fullmatch(r"[^\W\d]\w*", column) else self._quoted(column)

    def _quoted(self, name: str) -> str:
        is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name.upper() not in _keywords(self.schema.dialect)
        return exp.to_identifier(name, quoted=not is_plain).sql(self.schema.dialect)


def _keywords(dialect: str) -> dict[str, Any]:
    return Dialect.get_or_raise(dialect).tokenizer_class.KEYWORDS


def _likely_key(table: Table) -> list[str]:
    """The planner checks a key for duplicates before it relies on it, so a wrong guess gives no wrong number."""
    name = _singular(words(table.name))
    likely = {"id", f"{name}_id", f"{name.rpartition('_')[2]}_id"}
    return [column.name for column in table.columns[:1] if words(column.name) in likely]


def _is_personal(column: Column, table: str) -> bool:
    name = words(column.name)
    return not name.endswith("address_id") and bool(
        _PERSONAL.search(name) or (name == "name" and _PEOPLE.search(table))
    )
