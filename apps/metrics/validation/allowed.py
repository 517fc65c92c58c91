"""What a statement may be made of, besides its functions."""

import re

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.validation.functions import NAMED, NAMED_AGGREGATES, SCALARS, SERIES, nodes
from apps.metrics.validation.rules import Rules

PLAIN = SCALARS | nodes("""
    Add Alias All And Any Between Boolean Case Cube DPipe DataTypeParam Distinct Div EQ Escape Exists Filter GT GTE
    Group Grouping GroupingSets Having If IgnoreNulls ILike IntDiv Is Kwarg LT LTE Like Literal Mod Mul NEQ National Neg
    Not Null NullSafeEQ NullSafeNEQ Offset Or Order Ordered Qualify RespectNulls Rollup Sub Tuple Where
    WindowSpec WithinGroup Xor
""")
CASTS = {
    exp.DataType.Type[name]
    for name in """
    ARRAY BIGDECIMAL BIGINT BINARY BOOLEAN CHAR CHARACTER_SET DATE DATETIME DATETIME2 DECIMAL DOUBLE FLOAT INT INT128
    INTERVAL JSON JSONB MONEY NCHAR NVARCHAR SMALLINT TEXT TIME TIMESTAMP TIMESTAMPLTZ TIMESTAMPNTZ TIMESTAMPTZ TINYINT
    UBIGINT UUID VARBINARY VARCHAR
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
    exp.Lateral: {"this", "alias", "cross_apply", "ordinality"},
    exp.Limit: {"expression", "offset"},
    exp.Fetch: {"direction", "count", "limit_options"},
    exp.LimitOptions: {"rows"},
}
_CLAUSES = {"into": "SELECT INTO", "locks": "A lock such as FOR UPDATE", "method": "This kind of join"}
# The printer writes these as they are, without quoting or escaping.
_WORD = re.compile(r"[^\W\d][\w$]*")
_DURATION = re.compile(r"[\w .:+-]*")
_UNQUOTED = re.compile(r"[^'\\]*")


def check_parts(node: exp.Expr, *further: str) -> None:
    allowed = PARTS[type(node)]
    for part, value in node.args.items():
        if value and part not in allowed and part not in further:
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
    elif kind in (exp.JSONPathKey, exp.ByteString, exp.RawString):
        is_allowed = bool(_UNQUOTED.fullmatch(node.name))
    elif kind is exp.PropertyEQ:  # elsewhere, := sets a variable
        is_allowed = isinstance(node.parent, exp.Struct)
    elif kind is exp.Hex:  # sqlglot prints PostgreSQL's to_hex under a name that it does not have
        is_allowed = rules.dialect != "postgres"
    elif kind is exp.DataType:
        is_allowed = node.this in CASTS
    elif kind is exp.Star:
        is_allowed = isinstance(node.parent, exp.Count) and not any(node.args.values())
    elif kind is exp.Placeholder or (kind is exp.Parameter and rules.dialect == "bigquery"):
        is_allowed = not is_own and not isinstance(node.this, exp.Parameter)
    elif kind is exp.Anonymous:
        name = _called(node)
        is_allowed = name in NAMED.get(rules.dialect, ()) or name in rules.functions
    elif kind is exp.Dot and type(node.expression) is exp.Anonymous:
        return check_other(node.expression, rules, is_own=is_own)
    else:
        is_named = isinstance(node, exp.Func) and any(name.lower() in rules.functions for name in node.sql_names())
        is_allowed = is_named or (kind in SERIES and not is_own)
    if not is_allowed:
        raise refusal(node, rules)
    return None


def is_named_aggregate(node: exp.Expr, rules: Rules) -> bool:
    return type(node) is exp.Anonymous and _called(node) in NAMED_AGGREGATES.get(rules.dialect, ())


def _called(node: exp.Expr) -> str:
    """With its schema, or its quotes, since either makes it another function."""
    name = node.this if isinstance(node.this, str) else node.this.sql()
    if isinstance(node.parent, exp.Dot) and node.parent.expression is node:
        name = f"{node.parent.this.sql()}.{name}"
    return str(name).lower()


def refusal(node: exp.Expr, rules: Rules) -> Invalid:
    if isinstance(node, exp.DML | exp.DDL | exp.Command | exp.Drop):
        return Invalid("Only one SELECT is allowed, and it may change nothing.")
    if isinstance(node, exp.Func):
        name = _called(node) if isinstance(node, exp.Anonymous) else node.sql_name()
        return Invalid(f"The function {name.lower()[:60]} is not approved.")
    return Invalid(f"{node.sql(rules.dialect, comments=False)[:60] or node.key} is not allowed here.")
