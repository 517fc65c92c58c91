"""A model's SQL expressions. Each is parsed once and printed once for each dialect, with slots for the names in it."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError

from apps.core.errors import Invalid
from apps.metrics.validation.functions import NAMED_AGGREGATES

Kind = Literal["row", "condition", "aggregate", "calculation"]

IN_ZONE = "in_zone"
"""In a node's `meta`, the zone on whose clock that instant is to be read."""
_FROM_ZONED = {
    "postgres": "({x} AT TIME ZONE '{zone}')",
    "duckdb": "({x} AT TIME ZONE '{zone}')",
    "mysql": "CONVERT_TZ({x}, '+00:00', '{zone}')",
    "tsql": "CAST({x} AT TIME ZONE '{zone}' AS DATETIME2)",
    "snowflake": "CAST(CONVERT_TIMEZONE('{zone}', {x}) AS TIMESTAMP_NTZ)",
    "bigquery": "DATETIME({x}, '{zone}')",
}

_REFERENCE = re.compile(r"""('(?:[^']|'')*'|"[^"]*"|`[^`]*`)|\{\s*([\w.]+)(?:\s+per\s+([\w.]+))?\s*\}""")
_WORD = re.compile(r"(?!(?:true|false|null|current_\w+)$)[^\W\d]\w*", re.IGNORECASE)
_SLOT = "\x00"
_STANDS_ALONE = (exp.Column, exp.Literal, exp.Paren, exp.Cast, exp.Case, exp.Coalesce)


@dataclass(frozen=True, slots=True)
class Mention:
    """A name in an expression: `column`, `table.column`, `{field}` or `{metric per field}`."""

    name: str
    table: str = ""
    quoted: bool = False
    braced: bool = False
    per: str = ""

    @property
    def dotted(self) -> str:
        return f"{self.table}.{self.name}" if self.table else self.name


class Formula:
    def __init__(self, text: str, kind: Kind, dialect: str) -> None:
        self.text, self.kind = " ".join(text.split()), kind
        self.mentions: list[Mention] = []
        self._braced: dict[str, Mention] = {}
        self._printed: dict[str, list[str]] = {}
        if _WORD.fullmatch(self.text):  # also a column that is named like a keyword
            tree: exp.Expr = exp.column(self.text, quoted=False)
        else:
            tree = parse(_REFERENCE.sub(self._stand_in, text), dialect)
        self._check(tree, dialect)
        self.tree = tree.transform(self._slot, copy=False)
        self.is_name = isinstance(self.tree, exp.Column)
        self.is_test = isinstance(self.tree.unnest(), exp.Predicate | exp.Connector | exp.Not)

    def sql(self, dialect: str, values: Sequence[str]) -> str:
        """With the SQL of each mention in its slot. It is safe as an operand."""
        if self.is_name:
            return values[0]
        pieces = self._printed.get(dialect) or self._printed.setdefault(dialect, self._print(dialect))
        return "".join([values[int(piece)] if odd & 1 else piece for odd, piece in enumerate(pieces)])

    def in_zone(self, marked: exp.Expr) -> "Formula":
        """With a copy of its tree that has `IN_ZONE` marks."""
        twin = copy(self)
        twin.tree, twin.is_name, twin._printed = marked, False, {}
        return twin

    def mention_of(self, column: exp.Expr) -> int:
        return int(column.name.strip(_SLOT))

    def _stand_in(self, found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        name = f"cortex_mention_{len(self._braced)}"
        self._braced[name] = Mention(found[2], braced=True, per=found[3] or "")
        return name

    def _check(self, tree: exp.Expr, dialect: str) -> None:
        if not isinstance(tree, exp.Condition | exp.Paren | exp.AtTimeZone | exp.WithinGroup | exp.Filter | exp.Neg):
            raise Invalid(f"{self.text!r} is not a single SQL expression.")
        if tree.find(exp.Query, exp.Window):
            raise Invalid(f"{self.text!r} has a subquery or a window function. Put that in the table's `sql`.")
        called = {function.name.lower() for function in tree.find_all(exp.Anonymous)}
        if bool(tree.find(exp.AggFunc) or called.intersection(NAMED_AGGREGATES.get(dialect, ()))) != (
            self.kind == "aggregate"
        ):
            needed = "needs an" if self.kind == "aggregate" else "cannot have an"
            raise Invalid(f"{self.text!r} {needed} aggregate function such as SUM.")

    def _slot(self, node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        if node.args.get("db") or node.is_star:
            raise Invalid(f"In {self.text!r}, write a column as `column` or `table.column`.")
        mention = self._braced.get(node.name) or Mention(node.name, node.table, bool(node.this.args.get("quoted")))
        if mention not in self.mentions:
            self.mentions.append(mention)
        return exp.Column(this=exp.Var(this=f"{_SLOT}{self.mentions.index(mention)}{_SLOT}"))

    def _print(self, dialect: str) -> list[str]:
        tree = self.tree.copy()
        if self.kind in {"aggregate", "calculation"}:
            tree = exp.Paren(this=tree)
            for division in reversed(list(tree.find_all(exp.Div))):
                division.replace(_true_division(division, dialect))
        elif not isinstance(tree, _STANDS_ALONE):
            tree = exp.Paren(this=tree)
        return printed(tree, dialect).split(_SLOT)


def widener(dialect: str) -> str:
    """A one that gives whatever it multiplies enough decimal places to be divided."""
    return "1.0" if dialect in {"postgres", "duckdb", "bigquery"} else "1.000000000000"


def _true_division(division: exp.Div, dialect: str) -> exp.Expr:
    """Integers keep their fraction, and dividing by zero gives null."""
    dividend = exp.Mul(this=division.this, expression=exp.Literal.number(widener(dialect)))
    divisor = exp.Nullif(this=division.expression, expression=exp.Literal.number(0))
    return exp.Div(this=dividend, expression=divisor, typed=True)


def parse(text: str, dialect: str) -> exp.Expr:
    if _SLOT in text:
        raise Invalid("SQL cannot hold a NUL character.")
    try:
        trees = [tree for tree in sqlglot.parse(text, dialect) if tree and not isinstance(tree, exp.Semicolon)]
    except (SqlglotError, RecursionError) as error:
        near = f" near {error.errors[0]['highlight']!r}" if isinstance(error, ParseError) and error.errors else ""
        raise Invalid(f"{text[:200]!r} cannot be read as {dialect} SQL{near}.") from None
    if len(trees) != 1 or trees[0].find(exp.Placeholder, exp.Parameter):
        raise Invalid(f"{text[:200]!r} must be one piece of SQL, with no parameters.")
    return trees[0]


def from_zoned(x: str, zone: str, dialect: str) -> str:
    check_zone(zone, dialect)
    return _FROM_ZONED[dialect].format(x=x, zone=zone)


def check_zone(zone: str, dialect: str) -> None:
    if dialect == "tsql" and zone != "UTC":
        raise Invalid("SQL Server does not know time zones by these names. Convert the time in the dimension.")


def printed(tree: exp.Expr, dialect: str) -> str:
    if not any(IN_ZONE in node.meta for node in tree.walk()):
        return _printed(tree, dialect)
    holder = exp.Paren(this=tree.copy())
    for node in reversed([node for node in holder.walk() if IN_ZONE in node.meta]):  # inner ones first
        node.replace(_on_the_clock(node, dialect))
    return _printed(holder.this, dialect)


def _on_the_clock(node: exp.Expr, dialect: str) -> exp.Expr:
    instant = exp.CurrentTimestamp() if isinstance(node, exp.CurrentDate) else node
    instant = exp.cast(node, exp.DataType.Type.TIMESTAMPTZ) if isinstance(node, exp.Literal) else instant
    sql = _printed(instant, dialect)
    local = from_zoned(sql if isinstance(instant, _STANDS_ALONE) else f"({sql})", node.meta[IN_ZONE], dialect)
    return exp.Var(this=f"CAST({local} AS DATE)" if isinstance(node, exp.CurrentDate) else local)


def _printed(tree: exp.Expr, dialect: str) -> str:
    try:
        return tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as error:
        raise Invalid(f"The model has SQL that {dialect} cannot express: {error}") from None
