"""A warehouse's values as JSON."""

import math
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from apps.core.text import storable

LARGEST_WHOLE = 2**53
"""Above it, a double skips whole numbers."""


def as_json(value: Any, *, is_date: bool = False, is_quotient: bool = False) -> Any:
    """A number stays one where a double holds all its digits, and is otherwise text, so that no client rounds it."""
    if isinstance(value, int) and abs(value) > LARGEST_WHOLE:
        value = Decimal(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        return None
    if isinstance(value, float):
        return value
    if isinstance(value, Decimal):
        nearest = float(value)
        if value == value.to_integral_value():
            return int(value) if abs(value) <= LARGEST_WHOLE else nearest if is_quotient else str(int(value))
        return nearest if is_quotient or Decimal(repr(nearest)) == value else f"{value:f}"
    if isinstance(value, date | time):
        return (value.date() if is_date and isinstance(value, datetime) else value).isoformat()
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    return bytes(value).hex() if isinstance(value, bytes | memoryview) else storable(str(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def is_whole(number: float | Decimal) -> bool:
    return math.isfinite(number) and number == int(number)


def type_of(value: Any) -> str | None:
    if isinstance(value, date):
        return "time" if isinstance(value, datetime) else "date"
    return "number" if is_number(value) else {bool: "boolean", str: "string"}.get(type(value))
