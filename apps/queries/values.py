"""A warehouse's values as JSON."""

import math
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from apps.core.text import storable


def as_json(value: Any, *, is_date: bool = False, is_quotient: bool = False) -> Any:
    """A decimal is a number where a double holds all its digits, and otherwise text, so that no client rounds it."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        return None
    if isinstance(value, float):
        return value
    if isinstance(value, Decimal):
        if value == value.to_integral_value():
            return int(value)
        nearest = float(value)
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
