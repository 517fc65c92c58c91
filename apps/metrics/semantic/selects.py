"""The kinds of the columns that a table's own SELECT gives."""

from collections.abc import Callable

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from apps.core.errors import Invalid
from apps.metrics.semantic.kinds import Inference, Kind, common

Columns = list[tuple[str, Kind]]
"""In order, named in lower case. A `*` stands for any number that are not known."""


class Selects:
    """Also marks where the SELECT must read an instant in the zone."""

    def __init__(self, zone: str, physical: Callable[[exp.Table], Columns]) -> None:
        self._physical, self.inference = physical, Inference(zone, self._look_up)
        self._known: dict[int, Columns] = {}
        self._sources: dict[str, Columns] = {}

    def columns(self, query: exp.Expr) -> Columns:
        for scope in traverse_scope(query):  # inner queries come first
            try:
                found = self._of_scope(scope)
            except RecursionError:
                raise Invalid("Its `sql` is nested too deeply.") from None
            renamed = [(name.lower(), kind) for name, (_, kind) in zip(scope.outer_columns, found, strict=False)]
            self._known[id(scope.expression)] = renamed + found[len(renamed) :]
        return self._of(query)

    def _of(self, query: exp.Expr) -> Columns:
        return self._known.get(id(query.unnest())) or [("*", None)]

    def _of_scope(self, scope: Scope) -> Columns:
        query = scope.expression
        if isinstance(query, exp.SetOperation):
            left, right = self._of(query.this), self._of(query.expression)
            if query.args.get("by_name") or len(left) != len(right):
                right = [(name, dict(right).get(name) if query.args.get("by_name") else None) for name, _ in left]
            return [(name, common([kind, other])) for (name, kind), (_, other) in zip(left, right, strict=True)]
        if isinstance(query, exp.Values):
            rows = ([self.inference.kind(value) for value in row.expressions] for row in query.expressions)
            return [("", common(kinds)) for kinds in zip(*rows, strict=False)]
        if not isinstance(query, exp.Select):
            return []
        self._sources = {
            alias.lower(): self._physical(one) if isinstance(one, exp.Table) else self._of(one.expression)
            for alias, (_, one) in scope.selected_sources.items()
        }
        self._sources[""] = [column for columns in self._sources.values() for column in columns]
        found: Columns = []
        for item in query.expressions:
            if isinstance(item, exp.Star | exp.Column) and (star := item.find(exp.Star)):
                found += self._starred(star, self._sources.get(item.text("table").lower(), []))
            else:
                found.append((item.alias_or_name.lower(), self.inference.kind(item)))
                self._sources[""].append(found[-1])  # some databases let what follows use the alias
        for clause in query.iter_expressions():
            if clause.arg_key not in {"expressions", "with_", "from_"}:
                self.inference.kind(clause)
        return found

    def _starred(self, star: exp.Star, columns: Columns) -> Columns:
        dropped = {one.name.lower() for one in star.args.get("except_") or ()}
        replaced = {one.alias.lower(): self.inference.kind(one) for one in star.args.get("replace") or ()}
        return [(name, replaced.get(name, kind)) for name, kind in columns if name not in dropped]

    def _look_up(self, node: exp.Expr) -> Kind:
        if not isinstance(node, exp.Column):
            return self._of(node)[0][1]
        columns = self._sources.get(node.table.lower(), [])
        return next((kind for name, kind in columns if name == node.name.lower()), None)
