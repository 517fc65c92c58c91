"""The checks that every statement passes before it runs. Whatever they do not know, they refuse, with `Invalid`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from sqlglot import exp

from apps.metrics.validation import parsing, rewriting
from apps.metrics.validation.resolving import Resolver
from apps.metrics.validation.rules import ColumnName, Rules, TableName, UnknownTable

__all__ = ["Checked", "ColumnName", "Rules", "TableName", "UnknownTable", "Usage", "check", "check_own"]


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
    """For a statement that Cortex wrote. It is left as it is, and the same `rules` check the same text only once."""
    return _check_text(statement, rules) if isinstance(statement, str) else _check_tree(statement, rules)


@lru_cache(maxsize=512)  # values are bound, so the same text comes again
def _check_text(sql: str, rules: Rules) -> Usage:
    return _check_tree(parsing.parse(sql, rules.dialect, is_run_as_written=True), rules)


def _check_tree(tree: exp.Expr, rules: Rules) -> Usage:
    resolver = Resolver(rules, is_own=False)
    resolver.statement(tree)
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
