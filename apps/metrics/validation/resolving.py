"""One pass over a statement, which checks each node and finds what each name means."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from sqlglot import exp

from apps.core.errors import Invalid, TooLarge
from apps.metrics.validation import allowed, functions
from apps.metrics.validation.joins import Join, refusal_of_commas, unconverted
from apps.metrics.validation.parsing import DEEPEST, TOO_DEEP
from apps.metrics.validation.rules import ColumnName, Rules, TableName
from apps.metrics.validation.scopes import Made, Origin, Relation, Scope

RESERVED = "_cortex"
"""Begins the names that rewriting gives."""
QUERIES = {exp.Select, exp.Subquery, exp.Union, exp.Intersect, exp.Except}

Outputs = list[tuple[str, Origin]]
Ctes = Mapping[str, tuple[exp.Expr, Relation]]


class Resolver:
    """`is_own` is for a person's SQL, which has no placeholders, recursion, series or joins on ranges."""

    def __init__(self, rules: Rules, *, is_own: bool) -> None:
        self.rules, self._is_own, self._depth = rules, is_own, 0
        self._is_modelled = False
        """Whether this part of the statement is one of the rules' `selects`."""
        self.table_uses: list[tuple[exp.Table, Relation]] = []
        self.cte_uses: list[tuple[exp.Table, exp.Expr]] = []
        self.ctes: list[exp.Expr] = []
        self.long_columns: list[exp.Expr] = []
        """Those written with a schema."""

    @property
    def tables(self) -> frozenset[TableName]:
        return frozenset(relation.table for _, relation in self.table_uses if relation.table)

    @property
    def columns(self) -> frozenset[ColumnName]:
        used = (relation.columns[name] for _, relation in self.table_uses for name in relation.used)
        return frozenset(origin for origin in used if isinstance(origin, tuple))

    def statement(self, tree: exp.Expr) -> None:
        _, result = self._query(tree, None, {})
        while isinstance(tree, exp.Subquery) and not tree.args.get("limit"):
            tree = tree.this
        limit = tree.args.get("limit")
        count = limit and (limit.args.get("expression") or limit.args.get("count"))
        if not (result.is_one_row or isinstance(count, exp.Placeholder | exp.Parameter) or (count and count.is_int)):
            raise Invalid("The statement needs a LIMIT with a number, unless it gives only one row of aggregates.")

    def _query(self, node: exp.Expr, outer: Scope | None, ctes: Ctes) -> tuple[Outputs, Relation]:
        if type(node) not in QUERIES:
            raise allowed.refusal(node, self.rules)
        self._depth += 1
        if self._depth > DEEPEST:
            raise TooLarge(TOO_DEEP)
        allowed.check_parts(node)
        if definitions := node.args.get("with_"):
            ctes = self._define(definitions, outer, ctes)
        scope = Scope(outer)
        if isinstance(node, exp.Select):
            outputs, result = self._select(node, scope, ctes)
        elif isinstance(node, exp.Subquery):
            outputs, result = self._query(node.this, outer, ctes)
        else:
            outputs, result = self._set_operation(node, outer, ctes)
        scope.aliases = result.columns
        if order := node.args.get("order"):
            self._check(self._not_outputs(order, scope), scope, ctes)
        self._check([node.args.get("limit"), node.args.get("offset")], Scope(None), ctes)
        self._depth -= 1
        return outputs, result

    def _not_outputs(self, order: exp.Expr, scope: Scope) -> list[exp.Expr]:
        """In ORDER BY, a bare name means the output before any table's column."""

        def is_output(term: exp.Expr) -> bool:
            key = term.this
            is_bare = type(key) is exp.Column and not key.args.get("table") and type(key.this) is exp.Identifier
            return is_bare and not term.args.get("with_fill") and self.rules.key(key.this) in scope.aliases

        return [term for term in order.expressions if not (type(term) is exp.Ordered and is_output(term))]

    def _define(self, definitions: exp.Expr, outer: Scope | None, before: Ctes) -> Ctes:
        allowed.check_parts(definitions)
        is_recursive = definitions.args.get("recursive")
        if is_recursive and self._is_own:
            raise Invalid("WITH RECURSIVE is not allowed.")
        ctes = dict(before)
        for cte in definitions.expressions:
            allowed.check_parts(cte)
            name, alias = self._alias(cte), cte.args["alias"]
            if is_recursive and isinstance(cte.this, exp.Union):
                first, _ = self._query(cte.this.this, outer, ctes)
                ctes[name] = cte, _made_up(self._renamed(first, alias))
            outputs, result = self._query(cte.this, outer, ctes)
            ctes[name] = cte, replace(result, columns=_by_name(self._renamed(outputs, alias)))
            self.ctes.append(cte)
        return ctes

    def _set_operation(self, node: exp.Expr, outer: Scope | None, ctes: Ctes) -> tuple[Outputs, Relation]:
        branches = [node.expression]
        while type(node := node.this) is exp.Union and not any(map(node.args.get, allowed.ENDINGS)):
            allowed.check_parts(node)
            branches.append(node.expression)
        outputs, _ = self._query(node, outer, ctes)
        for branch in branches:
            others, _ = self._query(branch, outer, ctes)
            if len(others) != len(outputs):
                raise Invalid("The queries of a UNION, INTERSECT or EXCEPT must have the same number of columns.")
            pairs = zip(outputs, others, strict=True)
            outputs = [(name, one if one == other else Made.COMPUTED) for (name, one), (_, other) in pairs]
        if not self._is_own:  # the planner counts with a union of digits
            outputs = [(name, Made.COMPUTED if origin is Made.CONSTANT else origin) for name, origin in outputs]
        return outputs, Relation(_by_name(outputs), is_summary=True)

    def _select(self, node: exp.Select, scope: Scope, ctes: Ctes) -> tuple[Outputs, Relation]:
        args = node.args
        if source := args.get("from_"):
            self._add(source.this, scope, ctes)
        self._join(node, scope, ctes)
        outputs = [output for item in node.expressions for output in self._outputs(item, scope, ctes)]
        is_grouped, is_total = bool(args.get("group")), scope.has_aggregate
        scope.aliases = _by_name(outputs)
        self._check(map(args.get, ("distinct", "group", "having", "qualify")), scope, ctes)
        self._check(args.get("windows") or (), scope, ctes)
        relations = scope.relations.values()
        adds_rows = any(join.side == "FULL" for join in args.get("joins") or ())
        is_one_row = not is_grouped and (is_total or (all(r.is_one_row for r in relations) and not adds_rows))
        is_summary = is_grouped or bool(args.get("distinct")) or all(r.is_summary for r in relations)
        return outputs, Relation(scope.aliases, None, is_one_row and not scope.has_series, is_summary)

    def _join(self, node: exp.Select, scope: Scope, ctes: Ctes) -> None:
        """Adds the joined tables, and checks WHERE, which may be what links them."""
        commas, refusals = [], []
        for written in node.args.get("joins") or ():
            allowed.check_parts(written)
            if written.kind not in ("", "INNER", "OUTER", "CROSS"):
                raise Invalid(f"A {written.kind} join is not allowed.")
            earlier, on, using = list(scope.relations.values()), written.args.get("on"), written.args.get("using")
            added = self._add(written.this, scope, ctes)
            self._check([on], scope, ctes)
            join = Join(scope, added, earlier, written.this.alias_or_name, self.rules, self._is_own)
            if on or using or written.side:
                refusals.append(join.refusal(on, using or ()))
            else:
                commas.append(join)
        where = node.args.get("where")
        self._check([where], scope, ctes)
        refusals += [refusal_of_commas(commas, where)] if commas else []
        if not self._is_modelled and (refusal := next(filter(None, refusals), None)):
            raise refusal

    def _outputs(self, item: exp.Expr, scope: Scope, ctes: Ctes) -> Outputs:
        if type(item) is exp.Star or (type(item) is exp.Column and type(item.this) is exp.Star):
            return self._star(item, scope, ctes)
        reads_rows = self._check([item], scope, ctes)
        named = item.args.get("alias") if type(item) is exp.Alias else item.this if type(item) is exp.Column else None
        value, origin = unconverted(item), Made.COMPUTED if reads_rows else Made.CONSTANT
        found = scope.find(value, self.rules)[1] if type(value) is exp.Column else origin
        return [(self.rules.key(named) if named else "", found)]

    def _star(self, item: exp.Expr, scope: Scope, ctes: Ctes) -> Outputs:
        star = item.this if isinstance(item, exp.Column) else item
        allowed.check_parts(star, *(("except_", "replace") if self._is_modelled else ()))
        relations = list(scope.relations.values())
        if qualifier := item.args.get("table"):
            allowed.check_name(qualifier)
            if item.args.get("db") or self.rules.key(qualifier) not in scope.relations:
                raise Invalid(f"There is no table {qualifier.name} in this query.")
            relations = [scope.relations[self.rules.key(qualifier)]]
        excluded = {self._excluded(column, scope) for column in star.args.get("except_") or ()}
        replaced = dict(one for new in star.args.get("replace") or () for one in self._outputs(new, scope, ctes))
        outputs: Outputs = []
        for relation in relations:
            if not relation.columns:
                raise Invalid("* stands for a table that has no approved columns.")
            kept = [name for name in relation.columns if excluded.isdisjoint([(None, name), (relation, name)])]
            relation.used.update(kept)
            outputs += [(name, replaced.get(name, relation.columns[name])) for name in kept]
        if qualifier or not scope.merged:
            return outputs
        # Warehouses differ on where the columns of USING stand, so no place has a known origin.
        return [(name, Made.COMPUTED) for name in [*scope.merged, *(n for n, _ in outputs if n not in scope.merged)]]

    def _excluded(self, column: exp.Expr, scope: Scope) -> tuple[Relation | None, str]:
        """It is not read, so it need not be approved."""
        if type(column) is not exp.Column:
            raise allowed.refusal(column, self.rules)
        qualifier = column.args.get("table")
        return scope.relations.get(self.rules.key(qualifier)) if qualifier else None, self.rules.key(column.this)

    def _add(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> Relation:
        name, alias = self._alias(node), node.args.get("alias")
        outer = scope.outer
        if type(node) is exp.Lateral and self._is_modelled:
            allowed.check_parts(node)
            node, outer = node.this, scope
        if isinstance(node, exp.Table) and type(node.this) is exp.Identifier:
            relation = self._named(node, ctes)
            name = name or self.rules.key(node.this)
        elif isinstance(node, exp.Subquery):
            was_modelled, selects = self._is_modelled, self.rules.selects
            self._is_modelled = was_modelled or (bool(selects) and node.this in selects)
            outputs, result = self._query(node, outer, ctes)
            self._is_modelled = was_modelled
            relation = replace(result, columns=_by_name(self._renamed(outputs, alias)))
        else:
            series = node.this if isinstance(node, exp.Table) else node
            if self._is_own or type(series) not in functions.SERIES:
                raise allowed.refusal(series, self.rules)
            self._check([part for part in series.iter_expressions() if part is not alias], scope, ctes)
            relation = _made_up(self._renamed([], alias) or [(name, Made.COMPUTED)])
        if name in scope.relations:
            raise Invalid(f"Two tables are called {name or 'nothing'}. Give each an alias of its own.")
        scope.relations[name] = relation
        return relation

    def _named(self, node: exp.Table, ctes: Ctes) -> Relation:
        allowed.check_parts(node)
        for part in node.parts:
            allowed.check_name(part)
        if node.alias_column_names:
            raise Invalid(f"The columns of {node.name} cannot be renamed here. Use AS in the select list.")
        if len(node.parts) == 1 and (found := ctes.get(self.rules.key(node.this))):
            self.cte_uses.append((node, found[0]))
            return replace(found[1], used=set())
        table = self.rules.table(node)
        self.table_uses.append((node, Relation(self.rules.columns[table], table)))
        return self.table_uses[-1][1]

    def _alias(self, node: exp.Expr) -> str:
        alias = node.args.get("alias")
        if not alias:
            return ""
        for name in alias.iter_expressions():
            allowed.check_name(name)
        if self._is_own and alias.name.lower().startswith(RESERVED):
            raise Invalid(f"Names that begin with {RESERVED} are Cortex's own.")
        return self.rules.key(alias.this) if alias.this else ""

    def _renamed(self, outputs: Outputs, alias: exp.Expr | None) -> Outputs:
        names = [self.rules.key(name) for name in (alias.args.get("columns") or () if alias else ())]
        origins = [origin for _, origin in outputs] + [Made.COMPUTED] * len(names)
        return [*zip(names, origins, strict=False), *outputs[len(names) :]]

    def _check(self, nodes: Iterable[exp.Expr | None], scope: Scope, ctes: Ctes) -> bool:
        """Checks expressions, and says whether their values depend on any row."""
        pending, reads_rows = [node for node in nodes if node is not None], False
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind is exp.Column:
                reads_rows |= self._column(node, scope) is not Made.CONSTANT
                continue
            if kind in QUERIES:
                self._alias(node)
                self._query(node, scope, ctes)
                reads_rows = True
                continue
            if kind in functions.AGGREGATES or (kind is exp.Anonymous and allowed.is_named_aggregate(node, self.rules)):
                reads_rows = True
                scope.has_aggregate |= not _is_windowed(node)
            elif kind is exp.Window:
                reads_rows = True
            elif kind not in allowed.PLAIN:
                allowed.check_other(node, self.rules, is_own=self._is_own)
                if kind in functions.SERIES:
                    reads_rows = scope.has_series = True
            pending.extend(node.iter_expressions())
        return reads_rows

    def _column(self, node: exp.Expr, scope: Scope) -> Origin:
        for part, name in node.args.items():
            if name:
                if part not in allowed.PARTS[exp.Column] or type(name) is exp.Star:
                    raise allowed.refusal(node, self.rules)
                allowed.check_name(name)
                if part == "db":
                    self.long_columns.append(node)
        return scope.find(node, self.rules)[1]


def _by_name(outputs: Outputs) -> dict[str, Origin]:
    """An output without a name of its own is kept under its place, so that `*` still counts it."""
    named: dict[str, Origin] = {}
    for place, (name, origin) in enumerate(outputs):
        named[name if name and name not in named else f"\x00{place}"] = origin
    return named


def _made_up(outputs: Outputs) -> Relation:
    return Relation({name: Made.COMPUTED for name, _ in outputs}, is_summary=True)


def _is_windowed(node: exp.Expr) -> bool:
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup):
        node = node.parent
    return isinstance(node.parent, exp.Window) and node.parent.this is node
