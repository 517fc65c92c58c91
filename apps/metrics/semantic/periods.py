"""Grains and spans of time."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, timedelta

GRAINS = ("second", "minute", "hour", "day", "week", "month", "fiscal_quarter", "quarter", "fiscal_year", "year")
FINENESS = {grain: rank for rank, grain in enumerate(GRAINS)}
WITHIN_A_DAY = GRAINS[:3]

_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "fiscal_quarter": 3, "fiscal_year": 12}
_SPAN = re.compile(r"(-?[0-9]{1,5})\s*(second|minute|hour|day|week|month|quarter|year)s?")


@dataclass(frozen=True, slots=True)
class Span:
    count: int
    unit: str

    @classmethod
    def read(cls, text: str) -> "Span":
        found = _SPAN.fullmatch(text.strip().lower())
        if not found:
            raise ValueError(f"{text!r} is not a length of time such as 7 days or 1 month.")
        return cls(int(found[1]), found[2])

    def __str__(self) -> str:
        return f"{self.count} {self.unit}{'' if abs(self.count) == 1 else 's'}"

    def __neg__(self) -> "Span":
        return Span(-self.count, self.unit)

    @property
    def months(self) -> int:
        return self.count * _MONTHS.get(self.unit, 0)

    def after(self, moment: datetime) -> datetime:
        if self.unit in _SECONDS:
            return moment + timedelta(seconds=self.count * _SECONDS[self.unit])
        year, month = divmod(moment.year * 12 + moment.month - 1 + self.months, 12)
        return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


def start_of(moment: datetime, grain: str, fiscal_year_start: int) -> datetime:
    """Weeks start on Monday."""
    if grain in _SECONDS:
        first_monday = moment.replace(1, 1, 1, 0, 0, 0, 0)
        return moment - (moment - first_monday) % timedelta(seconds=_SECONDS[grain])
    first_month = fiscal_year_start if grain.startswith("fiscal") else 1
    months_in = (moment.month - first_month) % _MONTHS[grain]
    return Span(-months_in, "month").after(moment.replace(day=1, hour=0, minute=0, second=0, microsecond=0))
