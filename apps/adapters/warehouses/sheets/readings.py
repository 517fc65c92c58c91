"""Gives each column of text the type that all its values fit. Where two readings differ, nothing is guessed."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from apps.adapters.warehouses.config import DuckdbConfig
from apps.adapters.warehouses.spelling import literal
from apps.core.errors import Invalid

BLANKS = ("", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "None", "\\N")
"""No value, in a column that is otherwise not text."""
MOST_DIGITS = 38
FINEST_SCALE = 18
"""Of a column with exponents. Beyond it, a decimal has too little room for products."""

_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}"
_HARD_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SOFTENED = str.maketrans(_HARD_SPACES, "  ")
_SIGNS = "$€£¥₹"
_MINUS = "\N{MINUS SIGN}"
_MONTHS = "january february march april may june july august september october november december"
_DAY, _MONTH, _NAME = (
    r"(0?[1-9]|[12]\d|3[01])",
    r"(0?[1-9]|1[0-2])",
    f"(?i:{'|'.join(f'{month[:3]}|{month}' for month in _MONTHS.split())})",
)
_CLOCK = r"([ T]\d\d?:\d\d(:\d\d(\.\d{1,9})?)?( ?[AP]M)?)?"
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


class Reading(NamedTuple):
    pattern: re.Pattern[str]
    sql: str
    """Of the value `@`. For a number or a date, the column's digits or times complete the type."""
    setting: str = ""
    """The setting that chooses between it and its rival."""


def _number(mark: str, grouping: str) -> Reading:
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}(?=\.|$))"
    figure = rf"({whole}([{mark}]\d+)?|[{mark}]\d+)"
    priced = rf"([{_SIGNS}]\s?-?{figure}|{figure}(\s?[{_SIGNS}])?)"
    digits = f"replace(regexp_replace(@, '[^0-9{mark}]', '', 'g'), ',', '.')"
    return Reading(
        re.compile(rf"[-+{_MINUS}]?{priced}|\({priced}\)|{figure}-|[-+{_MINUS}]?{figure}\s?%"),
        f"CASE WHEN regexp_matches(@, '[-({_MINUS}]') THEN '-' ELSE '' END || {digits}",
        "decimal_mark",
    )


def _date(pattern: str, *layouts: str, setting: str = "") -> Reading:
    formats = ", ".join(f"'{layout}{clock}'" for layout in layouts for clock in _CLOCKS)
    dashed = r"regexp_replace(@, '^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)T?', '\1-\2-\3 ')"
    return Reading(re.compile(pattern + _CLOCK), f"strptime(trim(replace({dashed}, '  ', ' ')), [{formats}])", setting)


def _zoned() -> Reading:
    clock, offset = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?", r"[-+]\d\d(:?\d\d)?"
    numeric = r"regexp_replace(regexp_replace(@, '(Z|UTC|GMT)$', '+00'), ' ?(UTC|GMT)?([-+][\d:]+)$', '\2')"
    with_seconds = rf"regexp_replace({numeric}, '^(.{{16}})([-+])', '\1:00\2')"
    return Reading(re.compile(rf"{clock} ?(Z|UTC|GMT|(UTC|GMT)?{offset})"), f"CAST({with_seconds} AS TIMESTAMPTZ)")


_YEAR = r"(\d{4}|\d\d)"
READINGS = {
    "point": _number(".", ","),
    "comma": _number(",", "."),
    "boolean": Reading(re.compile(r"(?i:true|false|yes|no)"), "CAST(@ AS BOOLEAN)"),
    "scientific": Reading(re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE](-\d\d?|\+0?\d|\+1[0-5]))?"), "@"),
    "iso": Reading(re.compile(rf"\d{{4}}-{_MONTH}-{_DAY}([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?"), "@"),
    "zoned": _zoned(),
    "year-first": _date(rf"\d{{4}}[-/.]{_MONTH}[-/.]{_DAY}", "%Y-%m-%d"),
    "day-first": _date(rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", "%d-%m-%y", "%d-%m-%Y", setting="date_order"),
    "month-first": _date(rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}", "%m-%d-%y", "%m-%d-%Y", setting="date_order"),
    "named-month": _date(
        rf"({_DAY}[- ]{_NAME}[- ]|{_NAME} {_DAY},? ){_YEAR}",
        *["%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"],
    ),
    "month": Reading(re.compile(rf"{_NAME}[- ]\d{{4}}"), "strptime(replace(@, '-', ' '), ['%b %Y', '%B %Y'])"),
}
_EXPONENTS = re.compile(r"(?:\.(\d+))?[eE]([-+]\d+)")
_FRACTIONS = {"point": re.compile(r"\.(\d+)"), "comma": re.compile(r",(\d+)")}


class Column:
    def __init__(self, name: str) -> None:
        self.name = name
        self.fitting = list(READINGS)
        self.has_values = self.has_times = self.is_mixed = False
        self.example = ""
        """A value that rival readings would take differently."""
        self.longest = 0
        self.scale = dict.fromkeys(_FRACTIONS, 0)
        self.exponent_scale = 0
        self.signs: set[str] = set()
        """Currency signs, and `%`."""
        self.is_ascii = self.is_all_percent = self.is_all_norway = True

    def see(self, cells: Iterable[str]) -> None:
        if not self.fitting or not (values := set(cells).difference(BLANKS)):
            return
        if not all(map(str.isascii, values)):
            values, self.is_ascii = {value.translate(_SOFTENED) for value in values}, False
        had_type, self.has_values = self.has_values, True
        if "point" in self.fitting and all(map(_is_plain_integer, values)):
            self.fitting = [name for name in self.fitting if name in ("point", "comma", "scientific")]
        else:
            self.fitting = [name for name in self.fitting if all(map(READINGS[name].pattern.fullmatch, values))]
        if not self.fitting:
            self.is_mixed = had_type or 2 * sum(map(_fits_any, values)) > len(values)
            return
        text = "\n".join(values)
        self.longest = max(self.longest, *map(len, values))
        self.has_times |= ":" in text
        self.signs |= {sign for sign in f"{_SIGNS}%" if sign in text}
        self.is_all_percent &= text.count("%") == len(values)
        self.is_all_norway &= values == {"NO"}
        if self.fitting[0] == "scientific":
            places = (len(fraction) - int(exponent) for fraction, exponent in _EXPONENTS.findall(text))
            self.exponent_scale = max(self.exponent_scale, *places, 0)
        self.example = self.example or min(re.findall(r"(?m)^.*[.,/].*$|^\d+-\d+-.*$", text), default="")
        for name, fraction in _FRACTIONS.items():
            self.scale[name] = max(self.scale[name], *map(len, fraction.findall(text)), 0)

    @property
    def has_several_units(self) -> bool:
        """Amounts in two currencies are no number, and beside 10% it cannot be told what 5 means."""
        return len(self.signs) > 1 or ("%" in self.signs and not self.is_all_percent)

    @property
    def rivals(self) -> list[str]:
        """The best readings, if a setting chooses among them and they make a difference."""
        setting = READINGS[self.fitting[0]].setting if self.fitting and self.example else ""
        return [name for name in self.fitting if setting and READINGS[name].setting == setting]


def _fits_any(value: str) -> bool:
    return any(reading.pattern.fullmatch(value) for reading in READINGS.values())


_is_plain_integer = re.compile(r"0|-?[1-9][0-9]*").fullmatch


def casts(columns: Sequence[Column], config: DuckdbConfig, *, is_plain: bool) -> list[str]:
    """For each column, the SQL that makes its value of the text `@`."""
    shown = {column.rivals[0] for column in columns if len(column.rivals) == 1}
    return [_cast(column, _choose(column, config, shown, is_plain=is_plain)) for column in columns]


def _choose(column: Column, config: DuckdbConfig, shown: set[str], *, is_plain: bool) -> str:
    if not (column.has_values and column.fitting) or column.has_several_units or column.is_all_norway:
        return ""
    if len(rivals := column.rivals) < 2:
        return column.fitting[0]
    setting = READINGS[rivals[0]].setting
    if len(by_other_columns := shown.intersection(rivals)) == 1:
        return by_other_columns.pop()
    if chosen := getattr(config, setting):
        return chosen
    if is_plain and "point" in rivals and not column.scale["comma"]:
        return "point"
    raise Invalid(f"The column {column.name} can be read in two ways. Set {setting} to {' or '.join(rivals)}.")


def _cast(column: Column, name: str) -> str:
    if not name or (name in _FRACTIONS and column.longest > MOST_DIGITS):
        return "@"
    value = f"(CASE WHEN @ NOT IN ({', '.join(map(literal, BLANKS))}) THEN @ END)"
    value = value if column.is_ascii else f"translate({value}, '{_HARD_SPACES}', '  ')"
    sql = READINGS[name].sql.replace("@", value)
    if name == "scientific":
        scale = max(column.scale["point"], column.exponent_scale)
        return f"CAST({sql} AS {f'DECIMAL({MOST_DIGITS}, {scale})' if scale <= FINEST_SCALE else 'DOUBLE'})"
    if name in _FRACTIONS and column.is_all_percent:  # a fraction, as a spreadsheet holds it
        return f"CAST({sql} || 'e-2' AS DECIMAL({MOST_DIGITS}, {min(column.scale[name] + 2, MOST_DIGITS)}))"
    if name in _FRACTIONS:
        scale = column.scale[name]
        is_small = column.longest + scale <= 18
        kind = "BIGINT" if is_small and not scale else f"DECIMAL({MOST_DIGITS}, {scale})"
        return f"CAST({sql} AS {kind})"
    return sql if sql.startswith("CAST") else f"CAST({sql} AS {'TIMESTAMP' if column.has_times else 'DATE'})"
