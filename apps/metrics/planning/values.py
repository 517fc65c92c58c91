"""Filter values, read as the type of the field that they are compared with."""

import re
import struct
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from apps.core.errors import Invalid
from apps.core.text import storable

LONGEST_TEXT = 10_000

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_CALENDAR = re.compile(r"([0-9]{4})(?:-?[qQ]([1-4])|[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2}))?)?")


def coerce(value: Any, kind: str | None) -> Any:
    if not isinstance(value, str | int | float | Decimal | date):
        raise Invalid(f"{_shown(value)} is not a single value.")
    if kind == "boolean":
        if (truth := _TRUTHS.get(str(value).strip().lower())) is None:
            raise Invalid(f"{_shown(value)} is not true or false.")
        return truth
    if kind == "real":  # 0.1 is not among its values, so the nearest one is meant
        return Decimal(repr(struct.unpack("f", struct.pack("f", float(_number(value))))[0]))
    if kind == "number" or (kind is None and isinstance(value, int | float) and not isinstance(value, bool)):
        return _number(value)
    if kind == "string" and not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else str(value)
    if isinstance(value, str) and (len(value) > LONGEST_TEXT or storable(value) != value):
        raise Invalid(f"{_shown(value)} is too long, or has characters that a database cannot hold.")
    return value


def usable(values: list[Any], kind: str | None) -> list[Any]:
    """Those that could equal a value of the type."""
    found = []
    for value in values:
        with suppress(Invalid):
            found.append(coerce(value, kind))
    return found


def _number(value: Any) -> int | Decimal:
    text = str(value).strip().lower()
    with suppress(ArithmeticError):
        number = Decimal({"true": "1", "false": "0"}.get(text, text))  # MySQL's booleans are numbers
        if number.is_finite() and abs(number.adjusted()) < 38:
            return int(number) if number == int(number) else number
    raise Invalid(f"{_shown(value)} is not a plain number such as 1500.50.")


def moment(value: Any, zone: str) -> tuple[datetime, str | None]:
    """On the wall clock of the zone, with the grain of the period that it starts, or None if it is an instant."""
    text = str(value).strip()
    with suppress(ValueError, OverflowError):
        if found := _CALENDAR.fullmatch(text):
            year, quarter, month, day = (int(part) if part else None for part in found.groups())
            start = date(year or 0, quarter * 3 - 2 if quarter else 1 if month is None else month, 1)
            grain = "quarter" if quarter else "year" if month is None else "month" if day is None else "day"
            return datetime.combine(start if day is None else start.replace(day=day), datetime.min.time()), grain
        instant = datetime.fromisoformat(text)
        if instant.tzinfo:
            return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None), None
        return instant, None if ":" in text or "T" in text else "day"
    raise Invalid(f"{_shown(value)} is not a date or time. Write it as 2024-06-05, 2024-06 or 2024-06-05T15:00.")


def _shown(value: Any) -> str:
    return repr(value)[:80]
