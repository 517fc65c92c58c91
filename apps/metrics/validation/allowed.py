"""The built-in lists of what a statement may be made of. No function here reads or changes anything but its values."""

import re

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.validation.rules import Rules


def _types(names: str) -> frozenset[type]:
    return frozenset(getattr(exp, name) for name in names.split())


AGGREGATES = _types("""
    AnyValue ApproxDistinct ApproxQuantile ArgMax ArgMin Avg Corr Count CountIf CovarPop CovarSamp GroupConcat
    LogicalAnd LogicalOr Max Median Min Mode PercentileCont PercentileDisc Quantile Stddev StddevPop StddevSamp
    Sum Variance VariancePop
""")
# These give a value for each value, so a join through them still links its two sides.
CONVERSIONS = _types("""
    AtTimeZone Cast Coalesce Date DateTrunc DatetimeTrunc Lower Paren TimestampTrunc Trim TryCast TsOrDsToDate Upper
""")
PLAIN = CONVERSIONS | _types("""
    Add Alias All And Any Between Boolean Case Cube DPipe DataTypeParam Distinct Div EQ Escape Exists Filter GT GTE
    Group Grouping GroupingSets Having If IgnoreNulls ILike IntDiv Is LT LTE Like Literal Mod Mul NEQ National Neg
    Not Null NullSafeEQ NullSafeNEQ Offset Or Order Ordered Qualify RegexpILike RegexpLike RespectNulls Rollup Sub
    Tuple Where WithinGroup

    Abs Ceil Exp Floor Greatest Least Ln Log Nullif Pow Round SafeDivide Sign Sqrt Trunc
    Concat ConcatWs Contains EndsWith Initcap Left Length MD5 Replace Reverse Right SplitPart StartsWith StrPosition
    Substring SubstringIndex

    AddMonths ConvertTimezone CurrentDate CurrentTimestamp DateAdd DateDiff DateFromParts DateSub Datetime DatetimeAdd
    DatetimeDiff DatetimeSub Day DayOfMonth DayOfWeek DayOfWeekIso DayOfYear Extract FromTimeZone Hour LastDay Minute
    Month Quarter Second StrToDate StrToTime TimeStrToTime TimeToStr TimeToUnix Timestamp TimestampAdd TimestampDiff
    TimestampSub ToChar TsOrDsAdd TsOrDsToTimestamp UnixToTime Week WeekOfYear WeekStart Year

    CumeDist DenseRank FirstValue Lag LastValue Lead NthValue Ntile PercentRank Rank RowNumber WindowSpec
""")
SERIES = _types("Explode ExplodingGenerateSeries GenerateDateArray GenerateSeries Unnest Values")
"""These make rows out of nothing, which only the planner may do."""
NAMED = {
    *["age", "date_part", "date_sub", "dayname", "makedate", "monthname", "now", "timezone", "weekday", "yearweek"],
    *["isodow", "make_interval", "to_days", "to_months"],
}
"""Those that sqlglot has no node for."""
CASTS = {
    exp.DataType.Type[name]
    for name in """
    BIGDECIMAL BIGINT BINARY BOOLEAN CHAR DATE DATETIME DATETIME2 DECIMAL DOUBLE FLOAT INT INT128 INTERVAL
    NCHAR NVARCHAR SMALLINT TEXT TIME TIMESTAMP TIMESTAMPLTZ TIMESTAMPNTZ TIMESTAMPTZ TINYINT UBIGINT UUID VARCHAR
    """.split()  # noqa: SIM905
}

ENDINGS = {"with_", "order", "limit", "offset"}
_SET_PARTS = {"this", "expression", "distinct", *ENDINGS}
PARTS: dict[type, set[str]] = {
    exp.Select: {"expressions", "distinct", "from_", "joins", "where", "group", "having", "qualify", "windows"}
    | ENDINGS,
    exp.Union: _SET_PARTS,
    exp.Intersect: _SET_PARTS,
    exp.Except: _SET_PARTS,
    exp.Subquery: {"this", "alias", *ENDINGS},
    exp.With: {"expressions", "recursive"},
    exp.CTE: {"this", "alias", "materialized"},
    exp.Table: {"this", "db", "catalog", "alias"},
    exp.Join: {"this", "on", "using", "side", "kind"},
    exp.In: {"this", "expressions", "query"},
    exp.Column: {"this", "table", "db", "catalog"},
    exp.Star: set(),
    exp.Limit: {"expression", "offset"},
    exp.Fetch: {"direction", "count", "limit_options"},
    exp.LimitOptions: {"rows"},
}
_CLAUSES = {"into": "SELECT INTO", "locks": "A lock such as FOR UPDATE", "method": "This kind of join"}
# The printer writes these as they are, without quoting or escaping.
_WORD = re.compile(r"[^\W\d][\w$]*")
_DURATION = re.compile(r"[\w .:+-]*")


def check_parts(node: exp.Expr) -> None:
    allowed = PARTS[type(node)]
    for part, value in node.args.items():
        if value and part not in allowed:
            what = _CLAUSES.get(part) or f"The {part.strip('_').replace('_', ' ').upper()} part of a {node.key}"
            raise Invalid(f"{what} is not allowed.")


def check_name(name: object) -> None:
    if type(name) is not exp.Identifier or not (name.args.get("quoted") or _WORD.fullmatch(name.args["this"])):
        raise Invalid(f"{str(name)[:60]} is not allowed as a name.")


def check_other(node: exp.Expr, rules: Rules, *, is_own: bool) -> None:
    """For a node that is not in `PLAIN`."""
    kind = type(node)
    if kind is exp.Identifier:
        return check_name(node)
    if kind in (exp.In, exp.Limit, exp.Fetch, exp.LimitOptions):
        return check_parts(node)
    if kind is exp.Var:
        is_allowed = bool(_WORD.fullmatch(node.name))
    elif kind is exp.Interval:
        is_allowed = not isinstance(node.this, exp.Literal) or bool(_DURATION.fullmatch(node.name))
    elif kind is exp.DataType:
        is_allowed = node.this in CASTS
    elif kind is exp.Star:
        is_allowed = isinstance(node.parent, exp.Count) and not any(node.args.values())
    elif kind is exp.Placeholder or (kind is exp.Parameter and rules.dialect == "bigquery"):
        is_allowed = not is_own and not isinstance(node.this, exp.Parameter)
    elif kind is exp.Anonymous:
        name = node.this.lower() if isinstance(node.this, str) else ""  # a quoted name is another function's
        is_allowed = name in NAMED or name in rules.functions
    else:
        is_named = isinstance(node, exp.Func) and any(name.lower() in rules.functions for name in node.sql_names())
        is_allowed = is_named or (kind in SERIES and not is_own)
    if not is_allowed:
        raise refusal(node, rules)
    return None


def refusal(node: exp.Expr, rules: Rules) -> Invalid:
    if isinstance(node, exp.DML | exp.DDL | exp.Command | exp.Drop):
        return Invalid("Only one SELECT is allowed, and it may change nothing.")
    if isinstance(node, exp.Func):
        name = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
        return Invalid(f"The function {name.lower()[:60]} is not approved.")
    return Invalid(f"{node.sql(rules.dialect, comments=False)[:60] or node.key} is not allowed here.")
