"""The checks that every statement passes before it runs. Whatever they do not know, they refuse, with `Invalid`."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from apps.metrics.validation import parsing, rewriting
from apps.metrics.validation.resolving import Resolver
from apps.metrics.validation.rules import ColumnName, Rules, TableName

__all__ = ["Checked", "ColumnName", "Rules", "TableName", "Usage", "check", "check_own"]


@dataclass(frozen=True, slots=True)
class Usage:
    """The physical tables and columns that a statement reads, spelt as in the rules."""

    tables: frozenset[TableName]
    columns: frozenset[ColumnName]


@dataclass(frozen=True, slots=True)
class Checked(Usage):
    sql: str
    """The only text that may be run."""


def check(statement: exp.Expr | str, rules: Rules) -> Usage:
    """For a statement that Cortex wrote. The tree is left as it is."""
    resolver = Resolver(rules, is_own=False)
    resolver.statement(parsing.parse(statement, rules.dialect) if isinstance(statement, str) else statement)
    return Usage(resolver.tables, resolver.columns)


def check_own(sql: str, rules: Rules, constraints: Mapping[TableName, exp.Expr] | None = None) -> Checked:
    """For SQL that a person wrote. `constraints` has a predicate on each table whose rows they see only in part.

    A predicate is trusted, and may hold named placeholders. The columns that only it reads are not reported.
    """
    # Printing can turn one construct into others, so what is checked is what a printed statement parses to.
    tree = parsing.parse(sql, rules.dialect)
    Resolver(rules, is_own=True).statement(tree)
    tree = parsing.parse(parsing.print_again(tree, rules.dialect), rules.dialect)
    resolver = Resolver(rules, is_own=True)
    resolver.statement(tree)
    rewriting.confine(resolver, constraints or {})
    return Checked(resolver.tables, resolver.columns, parsing.print_again(tree, rules.dialect))
