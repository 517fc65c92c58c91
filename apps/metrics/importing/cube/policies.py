"""A cube's access policy as row constraints. One that cannot be said that way keeps the whole cube out."""

import re

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.importing.cube.project import Cube, Project
from apps.metrics.importing.cube.references import Rewriter
from apps.metrics.importing.entries import Entry, snake_case
from apps.metrics.semantic import format as written

_ATTRIBUTE = re.compile(r"\{\s*(?:user_?attributes|security_?context)\.(\w+)\s*\}", re.IGNORECASE)
_COMPARISONS = {"gt": exp.GT, "gte": exp.GTE, "lt": exp.LT, "lte": exp.LTE}


def constraints(project: Project, cube: Cube) -> list[written.RowConstraint]:
    try:
        if not cube.entry.several("access_policy"):
            raise Invalid("It is empty, which could mean everyone or nobody.")
        return [_constraint(Rewriter(project, cube), cube, policy) for policy in cube.entry.entries("access_policy")]
    except Invalid as error:
        raise Invalid(f"Its access policy cannot be kept, so its data is not imported. {error.detail}") from None


def _constraint(rewriter: Rewriter, cube: Cube, policy: Entry) -> written.RowConstraint:
    policy.allow_only({"group", "groups", "role", "member_level", "row_level"})
    members, rows = policy.entry("member_level"), policy.entry("row_level")
    if members and (members.several("includes") != ["*"] or members.values.keys() != {"includes"}):
        raise Invalid("It shows some groups only some members.")
    groups = [str(group) for key in ("group", "groups", "role") for group in policy.several(key)]
    if not groups or any("{" in group for group in groups):
        raise Invalid("It does not name its groups.")
    rows.allow_only({"filters", "allow_all"})
    constraint = written.RowConstraint(groups=[] if "*" in groups else groups)
    if not rows.flag("allow_all", default=True) and not rows.several("filters"):
        constraint.filter.append("1 = 0")
    for test in rows.entries("filters"):
        values = test.several("values")
        attribute = _ATTRIBUTE.fullmatch(str(values[0]).strip()) if len(values) == 1 else None
        if attribute and test.text("operator") in {"equals", "in"} and not constraint.field:
            constraint.field, constraint.attribute = _field(rewriter, cube, test), attribute[1]
        else:
            constraint.filter.append(rewriter.text(_condition(rewriter, test)))
    return constraint


def _subject(rewriter: Rewriter, test: Entry) -> exp.Expr:
    return rewriter.rewrite("{" + test.required("member").strip("{}") + "}")


def _field(rewriter: Rewriter, cube: Cube, test: Entry) -> str:
    """A dimension is named with its cube, so that a column of the same name cannot stand in for it."""
    subject = _subject(rewriter, test)
    if not isinstance(subject, exp.Var) and not (isinstance(subject, exp.Column) and not subject.table):
        raise Invalid(f"It compares an attribute with {test.text('member')}, which is hidden and computed.")
    if isinstance(subject, exp.Column):
        return f"({rewriter.text(subject)})"
    name = subject.name.strip("{}")
    return name if "." in name else f"{cube.name}.{name}"


def _condition(rewriter: Rewriter, test: Entry) -> exp.Expr:
    for word, connect in (("and", exp.and_), ("or", exp.or_)):
        if parts := test.entries(word):
            test.allow_only({word})
            return exp.Paren(this=connect(*(_condition(rewriter, part) for part in parts)))
    subject, operator = _subject(rewriter, test), snake_case(test.required("operator"))
    if any(not isinstance(value, str) or "{" in value for value in test.several("values")):
        raise Invalid("It uses the caller's attributes other than in one test for equality.")
    values = [exp.Literal.string(value) for value in test.several("values")]
    is_null = exp.Is(this=subject.copy(), expression=exp.Null())
    match operator, values:
        case "set" | "not_set", []:
            return is_null if operator == "not_set" else exp.not_(is_null)
        case "equals" | "in", [_, *_]:
            return exp.In(this=subject, expressions=values)
        case "not_equals" | "not_in", [_, *_]:
            return exp.Paren(this=exp.or_(exp.not_(exp.In(this=subject, expressions=values)), is_null))
        case _, [value] if operator in _COMPARISONS and re.fullmatch(r"-?\d+(\.\d+)?", value.name):
            return _COMPARISONS[operator](this=subject, expression=exp.Literal.number(value.name))
    raise Invalid(f"It filters with `{test.text('operator')}`.")
