"""Rewrites a person's checked statement so that the warehouse cannot read it otherwise than the check did.

Each use of a table becomes a query of only the columns that were found in use, and only the rows that the person may
see. Each WITH query gets a name that no table has. A name that was resolved wrongly then fails, and reads nothing.
"""

from collections.abc import Mapping

from sqlglot import exp

from apps.metrics.validation.resolving import RESERVED, Resolver
from apps.metrics.validation.rules import TableName
from apps.metrics.validation.scopes import Relation

ROWS = f"{RESERVED}_rows"
# No warehouse moves a filter past a LIMIT. If it did, an error in the filter would tell of a hidden row.
EVERY_ROW = 10**18


def confine(resolver: Resolver, constraints: Mapping[TableName, exp.Expr]) -> None:
    # A constraint whose table is spelt in another case must not be passed over.
    predicates: dict[TableName, list[exp.Expr]] = {}
    for (schema, name), predicate in constraints.items():
        predicates.setdefault((schema.lower(), name.lower()), []).append(predicate)
    for node, relation in resolver.table_uses:
        assert relation.table is not None
        schema, name = relation.table
        rows = _rows(schema, name, relation, predicates.get((schema.lower(), name.lower()), []))
        node.replace(exp.Subquery(this=rows, alias=_alias(node)))
    names = {id(cte): f"{RESERVED}_{number}" for number, cte in enumerate(resolver.ctes, start=1)}
    for node, cte in resolver.cte_uses:
        node.set("alias", _alias(node))
        node.set("this", exp.to_identifier(names[id(cte)]))
    for cte in resolver.ctes:
        cte.args["alias"].set("this", exp.to_identifier(names[id(cte)]))
    for column in resolver.long_columns:
        column.set("db", None)
        column.set("catalog", None)


def _alias(node: exp.Table) -> exp.Expr:
    return node.args.get("alias") or exp.TableAlias(this=node.this.copy())


def _rows(schema: str, name: str, relation: Relation, predicates: list[exp.Expr]) -> exp.Select:
    used = [origin[2] for key, origin in relation.columns.items() if key in relation.used and isinstance(origin, tuple)]
    columns: list[exp.Expr] = [exp.column(column, quoted=True) for column in used]
    table = exp.table_(name, schema, quoted=True, alias=ROWS if predicates else None)
    rows = exp.select(*columns or [exp.alias_(exp.Literal.number(1), RESERVED)]).from_(table)
    if not predicates:
        return rows
    return rows.where(*(_bound_to_rows(predicate, name) for predicate in predicates)).limit(EVERY_ROW)


def _bound_to_rows(predicate: exp.Expr, table: str) -> exp.Expr:
    """Its columns are qualified, or one that the table has lost could be supplied by the query around it."""
    bound = exp.Paren(this=predicate.copy())
    for column in bound.find_all(exp.Column):
        inner = column.parent_select
        shadowed = inner is not None and table in (source.alias_or_name for source in inner.find_all(exp.Table))
        if inner is None or (column.table == table and not shadowed):
            column.set("table", exp.to_identifier(ROWS))
            column.set("db", None)
    return bound
