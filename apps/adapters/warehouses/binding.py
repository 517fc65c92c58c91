"""Respells a statement's placeholders as a driver wants them. Values never enter the text here."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import sqlglot
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType

from apps.core.errors import Invalid

Parameters = Mapping[str, Any] | Sequence[Any]

_PLACEHOLDER = re.compile(r"%\((\w+)\)s|[$:@](\w+)|\?|%s\b")
_OPENERS = {TokenType.MOD, TokenType.PARAMETER, TokenType.COLON, TokenType.PLACEHOLDER}


def bind(sql: str, parameters: Parameters, dialect: str, spell: Callable[[int], str]) -> tuple[str, list[Any]]:
    """`spell` is given each value's number, from 1. Where it spells `%s`, the text's own `%` signs are doubled."""
    if not parameters:
        return sql, []
    named = parameters if isinstance(parameters, Mapping) else {str(n): v for n, v in enumerate(parameters, start=1)}
    percent = "%%" if spell(1) == "%s" else "%"
    numbers: dict[str, int] = {}
    values: list[Any] = []
    pieces, done = [], 0
    for start, end, name in _placeholders(sql, dialect):
        if name not in named:
            raise Invalid(f"The statement has a placeholder {sql[start:end]} without a value.")
        # A name keeps its number where it can, or PostgreSQL would not see that a group repeats a selected value.
        if name not in numbers or spell(1) == spell(2):
            values.append(named[name])
            numbers[name] = len(values)
        pieces += [sql[done:start].replace("%", percent), spell(numbers[name])]
        done = end
    return ("".join([*pieces, sql[done:].replace("%", percent)]), values) if values else (sql, [])


@lru_cache(maxsize=256)
def _placeholders(sql: str, dialect: str) -> list[tuple[int, int, str]]:
    """By the dialect's tokens, so that nothing within a string, a quoted name or a comment counts."""
    try:
        tokens = sqlglot.tokenize(sql, dialect)
    except TokenError:
        raise Invalid("The statement has a quotation or a comment that does not end.") from None
    unnamed = count(1)
    matches = (_PLACEHOLDER.match(sql, token.start) for token in tokens if token.token_type in _OPENERS)
    return [(found.start(), found.end(), found[1] or found[2] or str(next(unnamed))) for found in matches if found]
