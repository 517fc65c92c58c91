"""What kind of value an expression gives, and where in it an instant must be read on the model's clock.

Warehouses are queried in UTC. sqlglot's `annotate_types` cannot be trusted with times: it takes a difference of dates
for a date and `now()` for naive. So times are followed here, and only other functions' types are taken from sqlglot.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from apps.metrics.semantic.formulas import IN_ZONE

Kind = str | None
"""`string`, `number`, `real` (single precision), `boolean`, `interval`, `null`, one of `TIMES`, or None: unknown."""
TIMES = {"date", "naive", "zoned", "time"}
"""A `time` may or may not be zoned."""

_Type = exp.DataType.Type
_TYPED = [sqlglot.Dialect.get_or_raise(name).EXPRESSION_METADATA for name in ("postgres", "duckdb", "snowflake")]
_OFFSET = re.compile(r"\d{4}-.*:\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d?(:?\d\d)?)", re.IGNORECASE)
_PASSING = (
    *(exp.Paren, exp.Alias, exp.Min, exp.Max, exp.AnyValue, exp.Window, exp.Filter, exp.IgnoreNulls, exp.Ordered),
    *(exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.ArgMax, exp.ArgMin, exp.Neg),
)
_CHOOSING = (exp.Coalesce, exp.Greatest, exp.Least, exp.Nullif)
_TRUNCATING = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc, exp.DateBin)
_SHIFTING = (exp.DateAdd, exp.DateSub, exp.DatetimeAdd, exp.DatetimeSub, exp.TimestampAdd, exp.TimestampSub)
_OF_INSTANTS = (exp.TimeToUnix, exp.Count, exp.ConvertTimezone, exp.FromTimeZone)
_INSTANT_UNITS = re.compile(r"epoch.*|timezone.*")
_SHORT_UNITS = re.compile(r"(hour|minute|(milli|micro)?second)s?")
_ARITHMETIC = (exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Sum, exp.Avg)
_NAMED = {"date_part": "number", "strftime": "string", "dayname": "string", "monthname": "string", "now": "zoned"}


def value_type(kind: Kind) -> str | None:
    """As a dimension's `type`."""
    return "time" if kind in TIMES else {"real": "number", "null": None, "interval": None}.get(kind or "", kind)


@lru_cache(maxsize=1_024)
def of_column(database_type: str, dialect: str) -> Kind:
    try:
        found = exp.DataType.build(database_type, dialect=dialect, udt=True).this
    except (SqlglotError, ValueError):
        return None
    return "real" if found == _Type.FLOAT and dialect in {"postgres", "mysql", "tsql"} else _of_type(found)


def _of_type(found: object) -> Kind:
    if found in {_Type.TIMESTAMPTZ, _Type.TIMESTAMPLTZ}:
        return "zoned"
    if found in exp.DataType.TEMPORAL_TYPES - {_Type.TIME, _Type.TIMETZ}:
        return "date" if found == _Type.DATE else "naive"
    if found in exp.DataType.NUMERIC_TYPES:
        return "number"
    if found in exp.DataType.TEXT_TYPES:
        return "string"
    return "boolean" if found == _Type.BOOLEAN else "interval" if found == _Type.INTERVAL else None


def common(kinds: Iterable[Kind]) -> Kind:
    """Of a value that may be any of them."""
    found = set(kinds) - {"null"}
    if len(found) < 2:
        return found.pop() if found else "null"
    if found & TIMES:
        return "naive" if found <= {"date", "naive", "string"} else "time"
    return "number" if found == {"number", "real"} else None


class Inference:
    """Marks with `IN_ZONE` each instant whose date or time of day is taken. In UTC it changes nothing."""

    def __init__(self, zone: str, look_up: Callable[[exp.Expr], Kind]) -> None:
        """`look_up` is for columns and subqueries."""
        self._zone, self._look_up = zone, look_up
        self.has_marked = False

    def local(self, node: exp.Expr, kind: Kind) -> Kind:
        if kind != "zoned" or self._zone == "UTC":
            return kind
        node.meta[IN_ZONE], self.has_marked = self._zone, True
        return "naive"

    def kind(self, node: exp.Expr) -> Kind:
        if isinstance(node, exp.Column | exp.Query):
            return self._look_up(node)
        if isinstance(node, exp.Literal):
            return "number" if node.is_number else "string"
        if isinstance(node, exp.Null | exp.Interval):
            return node.key
        if isinstance(node, exp.Case | exp.If):
            return self._branches(node)
        if isinstance(node, exp.CurrentDate):
            self.local(node, "zoned")
            return "date"
        children = node.flatten(unnest=False) if isinstance(node, exp.Connector) else node.iter_expressions()
        operands = [(child, self.kind(child)) for child in children]
        first = next((kind for child, kind in operands if child is node.this), None)
        if isinstance(node, _PASSING):
            return first
        if isinstance(node, _CHOOSING):
            return common(self._aligned(operands))
        if isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Boolean):
            self._aligned(operands)
            return "boolean"
        if isinstance(node, exp.Add | exp.Sub):
            return _sum(self._aligned(operands))
        if isinstance(node, exp.Cast):
            return self._converted(node.this, first, _of_type(node.to.this))
        return self._call(node, operands, first) if isinstance(node, exp.Func | exp.Binary | exp.AtTimeZone) else None

    def _branches(self, node: exp.Case | exp.If) -> Kind:
        branches = node.args["ifs"] if isinstance(node, exp.Case) else [node]
        for branch in branches:
            self.kind(branch.this)
        if isinstance(node, exp.Case) and node.this:
            self.local(node.this, self.kind(node.this))
        results = [*(branch.args["true"] for branch in branches), node.args.get("default") or node.args.get("false")]
        return common(self._aligned([(result, self.kind(result)) for result in results if result]))

    def _aligned(self, operands: list[tuple[exp.Expr, Kind]]) -> list[Kind]:
        """An instant that meets a date, a time of day or a length in days is read on the clock."""
        found = {kind for _, kind in operands}
        operands = [(node, _beside(node, found) or kind) for node, kind in operands]
        meets = any(kind in {"date", "naive", "string"} or _is_in_days(node) for node, kind in operands)
        return [self.local(node, kind) if meets else kind for node, kind in operands]

    def _converted(self, operand: exp.Expr, kind: Kind, to: Kind) -> Kind:
        if to != "zoned":
            self.local(operand, kind)
        return "time" if to in {"date", "naive"} and kind in {None, "time"} and self._zone != "UTC" else to

    def _call(self, node: exp.Expr, operands: list[tuple[exp.Expr, Kind]], first: Kind) -> Kind:
        name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
        if isinstance(node, exp.AtTimeZone) or (name == "timezone" and operands):
            return {"zoned": "naive", "naive": "zoned"}.get((operands[-1][1] if name else first) or "", "time")
        if isinstance(node, exp.CurrentTimestamp | exp.UnixToTime):  # both count from an instant
            return "time" if node.args.get("scale") else "zoned"
        if isinstance(node, exp.StrToTime):
            return "zoned" if "%z" in node.text("format").lower() else "naive"
        if isinstance(node, exp.Date | exp.TsOrDsToDate) and len(operands) == 1:
            return self._converted(node.this, first, "date")
        if not _takes_instants(node, name):
            operands = [(child, self.local(child, kind)) for child, kind in operands]
        times = [kind for _, kind in operands if kind in TIMES]
        if isinstance(node, _TRUNCATING + _SHIFTING):
            may_gain_hours = times[:1] == ["date"] and isinstance(node, _SHIFTING)
            return "naive" if may_gain_hours else times[0] if times else "time"
        if isinstance(node, _ARITHMETIC):
            return "interval" if any(kind == "interval" for _, kind in operands) else "number"
        if isinstance(node, exp.Extract | exp.DPipe):
            return "number" if isinstance(node, exp.Extract) else "string"
        returned = (typed.get(type(node), {}).get("returns") for typed in _TYPED)
        found = _NAMED.get(name) or next(filter(None, map(_of_type, returned)), None)
        return "time" if found in {"naive", "zoned"} and not name else found


def _beside(node: exp.Expr, others: set[Kind]) -> Kind:
    """A literal takes its kind from what it is compared with."""
    if not isinstance(node, exp.Literal):
        return None
    if node.is_number:
        return "real" if "real" in others else None
    return "zoned" if others & TIMES and _OFFSET.fullmatch(node.name) else None


def _is_in_days(node: exp.Expr) -> bool:
    return isinstance(node, exp.Interval) and not _SHORT_UNITS.fullmatch(node.text("unit").lower())


def _takes_instants(node: exp.Expr, name: str) -> bool:
    if isinstance(node, _OF_INSTANTS) or node.args.get("zone") or _INSTANT_UNITS.fullmatch(name):
        return True
    if isinstance(node, exp.Extract) or name == "date_part":
        return bool(_INSTANT_UNITS.fullmatch(next(node.iter_expressions(), node).name.lower()))
    return not isinstance(node, _TRUNCATING) and bool(_SHORT_UNITS.fullmatch(node.text("unit").lower()))


def _sum(kinds: list[Kind]) -> Kind:
    times = [kind for kind in kinds if kind in TIMES]
    if len(times) == 2:
        return "number" if set(times) == {"date"} else "interval"
    if not times:
        return "number" if set(kinds) <= {"number", "real"} else "interval" if set(kinds) == {"interval"} else None
    return None if None in kinds else "naive" if set(kinds) == {"date", "interval"} else times[0]
