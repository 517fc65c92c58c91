"""The operators of a condition."""

import operator
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from apps.core.conditions import as_number
from apps.core.errors import Invalid

Operator = Literal["==", "!=", ">", "<", ">=", "<=", "contains", "truthy"]

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}


def compare(left: Any, op: Operator, right: Any) -> bool:
    """Raises `Invalid` if it cannot be told. The message names types only, since the ledger shows it."""
    if op == "truthy":
        return bool(left)
    if op in _ORDERINGS:
        for convert in (as_number, as_time):
            if (first := convert(left)) is not None and (second := convert(right)) is not None:
                return _ORDERINGS[op](first, second)
    elif op == "contains":
        if isinstance(left, list):
            return any(item is right or _equal(item, right) for item in left)
        if isinstance(left, str | dict) and isinstance(right, str):
            return right in left
    elif (equal := _equal(left, right)) is not None:
        return equal == (op == "==")
    raise Invalid(f"{op} cannot compare {kind_of(left)} with {kind_of(right)}.")


def as_time(value: Any) -> datetime | None:
    """An ISO 8601 date or time, in UTC unless it says otherwise."""
    with suppress(TypeError, ValueError):
        moment = datetime.fromisoformat(value)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def kind_of(value: Any) -> str:
    return next((name for kind, name in _KINDS.items() if isinstance(value, kind)), "a missing value")


def _equal(left: Any, right: Any) -> bool | None:
    """Beside a number, text that is plainly a number counts as one."""
    if left is not None and kind_of(left) == kind_of(right):
        return bool(left == right)
    first, second = as_number(left), as_number(right)
    return None if first is None or second is None else first == second
