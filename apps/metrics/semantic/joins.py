"""The graph of joins, and the ways through it."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.semantic import format as written
from apps.metrics.semantic.formulas import Formula, printed
from apps.metrics.semantic.members import Dimension, Edge, Route, Table

MOST_ROUTES = 6
"""To one table. Two are enough to refuse a query; the rest are choices to offer."""


def declared(join: written.Join, source: Table, target: Table, dialect: str) -> Edge:
    edge = Edge((join.name or target.name).lower(), source, target, join.cardinality.endswith("many"))
    edge.keys = tuple(
        (Formula(own, "row", dialect), Formula(other, "row", dialect)) for own, other in join.keys.items()
    )
    if join.condition:
        edge.condition = Formula(join.condition, "row", dialect)
        own, other = source.name.lower(), {edge.name, target.name.lower()}
        qualifiers = [mention.dotted.rpartition(".")[0].lower() or own for mention in edge.condition.mentions]
        if strangers := set(qualifiers) - {own, *other}:
            raise Invalid(f"The condition mentions {min(strangers)}, which is neither of the two tables.")
        edge.sides = tuple(qualifier != own for qualifier in qualifiers)
        if len(set(edge.sides)) < 2:
            raise Invalid(f"The condition must mention both tables, as {own}.COLUMN and {edge.name}.COLUMN.")
        if keys := _keys_in(edge.condition, edge.sides, dialect):
            edge.keys, edge.condition, edge.sides = keys, None, ()
    return edge


def _keys_in(condition: Formula, sides: tuple[bool, ...], dialect: str) -> tuple[tuple[Formula, Formula], ...]:
    """The pairs of a condition that only equates names, since a key can be checked for duplicates cheaply."""
    tree, pairs = condition.tree.unnest(), []
    for test in tree.flatten() if isinstance(tree, exp.And) else [tree]:
        if not isinstance(test, exp.EQ) or not all(isinstance(side, exp.Column) for side in test.iter_expressions()):
            return ()
        by_side = {sides[at]: condition.mentions[at] for at in map(condition.mention_of, test.iter_expressions())}
        if len(by_side) < 2:
            return ()
        own, other = (
            f"{{{mention.name.rpartition('.')[2]}}}"
            if mention.braced
            else printed(exp.column(mention.name, quoted=mention.quoted), dialect)
            for mention in (by_side[False], by_side[True])
        )
        pairs.append((Formula(own, "row", dialect), Formula(other, "row", dialect)))
    return tuple(pairs)


def connect(tables: Iterable[Table], joins: list[tuple[written.Join, Edge]]) -> None:
    """Gives each table its edges: those declared, those that entities imply, and the way back along each."""
    plain = {(edge.source, edge.target) for join, edge in joins if not join.name}
    ways_back = []
    for join, edge in joins:
        edge.source.edges.append(edge)
        if join.name or (edge.target, edge.source) not in plain:
            ways_back.append(_way_back(edge, join.cardinality.startswith("many")))
    holders: dict[str, list[Dimension]] = defaultdict(list)
    for table in tables:
        for name, dimension in table.dimensions.items():
            if dimension.entity:
                holders[name].append(dimension)
    for name, sharing in holders.items():
        for one in (dimension for dimension in sharing if dimension.entity != "foreign"):
            for other in sharing:
                if other is not one and not {(one.table, other.table), (other.table, one.table)} & plain:
                    edge = Edge(name, other.table, one.table, False, ((other.formula, one.formula),), entity=name)
                    other.table.edges.append(edge)
                    if other.entity == "foreign":
                        ways_back.append(_way_back(edge, True))
    between: dict[tuple[Table, Table], int] = defaultdict(int)
    for edge in ways_back:
        edge.source.edges.append(edge)
    for edge in (edge for table in {back.source for back in ways_back} for edge in table.edges):
        between[edge.source, edge.target] += 1
    for edge in ways_back:
        role = f"{edge.name}_" if between[edge.source, edge.target] > 1 else ""
        edge.name = role + edge.target.name.lower()


def _way_back(edge: Edge, to_many: bool) -> Edge:
    keys = tuple((other, own) for own, other in edge.keys)
    # Cardinalities are often written backwards. Taking a join as to-many is never wrong.
    covers_key = {_column(edge.source, part) for part in edge.source.key} <= {
        _column(edge.source, own) for own, _ in edge.keys
    }
    sides = tuple(not side for side in edge.sides)
    to_many = to_many or not covers_key
    return Edge(edge.name, edge.target, edge.source, to_many, keys, edge.condition, sides, edge.entity)


def _column(table: Table, formula: Formula) -> str:
    if formula.is_name and formula.mentions[0].braced:
        named = table.dimensions.get(formula.mentions[0].name.lower())
        formula = named.formula if named else formula
    return (formula.mentions[0].name if formula.is_name else formula.text).lower()


def remoteness(route: Route) -> tuple[int, bool]:
    """Its joins to many rows, and whether one of them leads away from a table that was only looked up."""
    to_many = [edge.to_many for edge in route]
    return sum(to_many), to_many != sorted(to_many, reverse=True)


def routes_from(start: Table, to_many: bool) -> dict[Table, list[Route]]:
    """For each table in reach, its least remote routes. More than one means that the way is ambiguous."""
    found: dict[Table, list[Route]] = {}
    order = count()
    waiting: list[tuple[tuple[int, bool], int, int, Route]] = [((0, False), 0, next(order), ())]
    while waiting:
        cost, _, _, route = heapq.heappop(waiting)
        table = route[-1].target if route else start
        known = found.setdefault(table, [])
        if known and (len(known) == MOST_ROUTES or remoteness(known[0]) < cost):
            continue
        known.append(route)
        visited = {start, *(edge.target for edge in route)}
        for edge in table.edges:
            is_detour = route and edge.entity and edge.entity == route[-1].entity and not edge.to_many
            if edge.target not in visited and not is_detour and (to_many or not edge.to_many):
                longer = (*route, edge)
                heapq.heappush(waiting, (remoteness(longer), len(longer), next(order), longer))
    return found
