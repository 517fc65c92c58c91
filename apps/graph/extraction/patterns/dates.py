"""Dates that can be read in only one way. 01/02/2026 is not among them."""

import re
from collections.abc import Iterator
from datetime import date

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<month>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sept?(?:ember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEARS = [re.compile(rf"{century}(?<![\w/=.-]..)\d\d(?!\d)") for century in (20, 19)]
"""Apart, since a pattern that begins with fixed letters is found several times faster."""
_AFTER_YEAR = re.compile(r"-(?P<month>\d\d)-(?P<day>\d\d)(?![\d/-])")
_BEFORE_YEAR = [re.compile(rf"\b{_MONTH}\s{_DAY},?\s\Z"), re.compile(rf"\b{_DAY}\s(?:of\s)?{_MONTH},?\s\Z")]


def found_in(text: str) -> Iterator[tuple[date, int, int]]:
    for year in (year for pattern in _YEARS for year in pattern.finditer(text)):
        start, end = year.span()
        before = (pattern.search(text, max(start - 24, 0), start) for pattern in _BEFORE_YEAR)
        if rest := _AFTER_YEAR.match(text, end) or next(filter(None, before), None):
            month = int(rest["month"]) if rest["month"].isdigit() else _MONTHS.index(rest["month"][:3].lower()) + 1
            try:
                yield date(int(year[0]), month, int(rest["day"])), min(start, rest.start()), max(end, rest.end())
            except ValueError:
                continue


def first_in(text: str) -> date | None:
    return min(found_in(text), key=lambda found: found[1], default=(None,))[0]
