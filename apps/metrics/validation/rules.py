"""What a statement may use, and how each dialect matches names."""

from collections.abc import Callable, Collection, Iterable, Mapping

from sqlglot import exp

from apps.core.errors import Invalid

TableName = tuple[str, str]
"""Schema and table."""
ColumnName = tuple[str, str, str]


class UnknownTable(Invalid):
    pass


Fold = Callable[[str, bool], str]
"""From a name and whether it is quoted, to the form in which equal names are equal."""


def _never(name: str, quoted: bool) -> str:
    return name


def _always(name: str, quoted: bool) -> str:
    return name.lower()


def _down_unless_quoted(name: str, quoted: bool) -> str:
    return name if quoted else name.lower()


def _up_unless_quoted(name: str, quoted: bool) -> str:
    return name if quoted else name.upper()


# For tables, and for columns and aliases.
FOLDS: dict[str, tuple[Fold, Fold]] = {
    "postgres": (_down_unless_quoted, _down_unless_quoted),
    "snowflake": (_up_unless_quoted, _up_unless_quoted),
    "duckdb": (_always, _always),
    "tsql": (_always, _always),
    "mysql": (_never, _always),
    "bigquery": (_never, _always),
}


class Rules:
    """Build it once for a model, and keep it. Names are spelt as the warehouse's catalog spells them.

    `tables` has each approved table's approved columns, in order. `joins` has the pairs of columns on which tables may
    be joined, either way round; with None, any. `functions` adds to the built-in list. `selects` are a model's own
    queries, which may pair rows as their authors chose. `database` is the one name that may stand before a schema.
    """

    def __init__(
        self,
        dialect: str,
        tables: Mapping[TableName, Collection[str]],
        *,
        default_schema: str,
        joins: Iterable[tuple[ColumnName, ColumnName]] | None = None,
        functions: Iterable[str] = (),
        selects: Iterable[exp.Expr] = (),
        database: str = "",
    ) -> None:
        self.dialect = dialect
        self._fold_table, self.fold = FOLDS[dialect]
        self.joins = None if joins is None else {frozenset(pair) for pair in joins}
        self.functions = {name.lower() for name in functions}
        self.selects = frozenset(selects)
        self._default_schema, self._database = self._fold_table(default_schema, True), self._fold_table(database, True)
        self._names = {(self._fold_table(s, True), self._fold_table(t, True)): (s, t) for s, t in tables}
        self.columns = {
            table: {self.fold(column, True): (*table, column) for column in columns}
            for table, columns in tables.items()
        }

    def key(self, name: exp.Expr) -> str:
        return self.fold(name.args["this"], bool(name.args.get("quoted")))

    def table(self, node: exp.Table) -> TableName:
        *before, name = (self._fold_table(part.name, bool(part.args.get("quoted"))) for part in node.parts)
        found = self._names.get((before[-1] if before else self._default_schema, name))
        if found is None or before[:-1] not in ([], [self._database]):
            raise UnknownTable(f"There is no approved table {'.'.join(part.name for part in node.parts)}.")
        return found
