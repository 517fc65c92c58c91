"""Lines up the totals of several tables by their groups, and calculates metrics from them."""

from collections.abc import Sequence
from dataclasses import replace

from apps.metrics.planning.parts import Part, kinship
from apps.metrics.planning.redating import along_query
from apps.metrics.planning.rows import Condition, Group, Rows
from apps.metrics.planning.statements import Statement, numbered
from apps.metrics.semantic.members import Field, Filled, Leaf, Measure, Metric, Node, Table
from apps.metrics.semantic.metrics import each_leaf, leaves_of


def calculate(
    statement: Statement, nodes: Sequence[Node], groups: Sequence[Group], conditions: Sequence[Condition]
) -> Rows:
    """One row for each group that any of them has, with a value for each node."""
    leaves = [leaf for node in nodes for leaf in leaves_of(node)]
    if any(leaf.accumulation and leaf.accumulation.along_query for leaf in leaves):
        nodes = [each_leaf(node, lambda leaf: along_query(leaf, groups, conditions)) for node in nodes]
        leaves = [leaf for node in nodes for leaf in leaves_of(node)]
    # A total over other groups is shown in each of the groups that have rows toward it.
    families = _families([replace(leaf, regrouping=None) if leaf.regrouping else leaf for leaf in leaves])
    parts = [Part(statement, leaf, list(measures), groups, conditions).totals() for leaf, measures in families.values()]
    rows = parts[0][0] if len(parts) == len(parts[0]) == 1 else _merged(statement, parts)
    for family, (leaf, measures) in _families([leaf for leaf in leaves if leaf.regrouping]).items():
        rows = _with_totals(statement, rows, leaf, list(measures), groups, conditions)
        families[family] = leaf, measures
    places = [(family, measure) for family, (_, measures) in families.items() for measure in measures]
    columns = dict(zip(places, rows.values, strict=True))

    def sql(node: Node) -> str:
        if isinstance(node, Leaf):
            return columns[kinship(node), node.measure]
        if isinstance(node, Filled):
            return f"COALESCE({sql(node.operand)}, {node.value:f})"
        return node.formula.sql(statement.dialect.name, [sql(operand) for operand in node.operands])

    return replace(rows, values=[sql(node) for node in nodes])


def _families(leaves: list[Leaf]) -> dict[object, tuple[Leaf, dict[Measure, None]]]:
    families: dict[object, tuple[Leaf, dict[Measure, None]]] = {}
    for leaf in leaves:
        families.setdefault(kinship(leaf), (leaf, {}))[1][leaf.measure] = None
    return families


def _with_totals(
    statement: Statement,
    rows: Rows,
    leaf: Leaf,
    measures: list[Measure],
    groups: Sequence[Group],
    conditions: Sequence[Condition],
) -> Rows:
    """Adds the measures' values by those of the groups that the leaf keeps."""
    assert leaf.regrouping
    named, anchor = leaf.regrouping.fields, leaf.anchor
    kept = [
        at
        for at, group in enumerate(groups)
        if (anchor.dated(group.fields[anchor.table]) in named) == leaf.regrouping.keeps
    ]
    totals = Part(statement, leaf, measures, [groups[at] for at in kept], conditions).totals()[0]
    step = totals.source.removeprefix("FROM ")
    alias = f"cx_across_{len(rows.values)}"  # the same step may be there already
    totals = totals.read_from(alias)
    pairs = zip([rows.groups[at] for at in kept], totals.groups, strict=True)
    matches = " AND ".join(f"({own} = {other} OR {own} IS NULL AND {other} IS NULL)" for own, other in pairs)
    source = f"{rows.source}\nLEFT JOIN {step} AS {alias} ON {matches or '1 = 1'}"
    return replace(rows, values=rows.values + totals.values, source=source)


def _merged(statement: Statement, parts: list[list[Rows]]) -> Rows:
    """By a union, which unlike a full join keeps null groups together and is in every database."""
    selects: list[str] = []
    values: list[str] = []
    for part in parts:
        for rows in part:
            values = []
            for at, (other, *_) in enumerate(parts):
                if other is part[0]:
                    values += rows.values
                elif not selects and statement.dialect.name == "postgres" and at + len(part) > 2:
                    # PostgreSQL takes a column for text once two selects have left it null.
                    values += [f"(SELECT {value} {other.source} WHERE 1 = 0)" for value in other.values]
                else:
                    values += ["NULL"] * len(other.values)
            selects.append(
                f"SELECT {', '.join(numbered('group', rows.groups) + numbered('value', values))} {rows.source}"
            )
    stacked = replace(parts[0][0], values=values).read_from(statement.step("all", "\nUNION ALL\n".join(selects)))
    return stacked.aggregated(statement, [f"MAX({value})" for value in stacked.values])


def groups_of(keys: Sequence[dict[Table, Field]]) -> list[Group]:
    groups = []
    for fields in keys:
        field = next(iter(fields.values()))
        groups.append(Group(fields, field.grain or (field.dimension.spec.grain if field.dimension else None)))
    return groups


def roll_up(statement: Statement, metric: Metric, keys: Sequence[dict[Table, Field]]) -> str:
    statement.rolled_up.append((metric, keys))
    statement.sensitivity = max(statement.sensitivity, metric.sensitivity)
    return (
        calculate(statement, [metric.node], groups_of(keys), []).staged(statement, "per").source.removeprefix("FROM ")
    )
