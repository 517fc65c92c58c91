"""Conditions on the arguments of a call: `amount > 500`, `currency in ["EUR", "USD"]`, `to like *@acme.example`."""

import json
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from django.core.exceptions import ValidationError

MISSING: Any = object()

_FORM = re.compile(r"([\w-]+(?:\.[\w-]+)*)(?:\s*(<=|>=|!=|==|=|<|>)\s*|\s+(not in|in|not like|like)\s+)(\S.*)")
_NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NEGATIONS = {"!=": "=", "not in": "in", "not like": "like"}


@dataclass(frozen=True, slots=True)
class Condition:
    path: str
    test: str
    operand: Any

    def holds(self, arguments: Any) -> bool | None:
        """None if the argument is missing or of another type. The caller then takes the safer side."""
        value = value_at(arguments, self.path)
        if self.test in _ORDERINGS:
            number = as_number(value)
            return None if number is None else _ORDERINGS[self.test](number, self.operand)
        test = _NEGATIONS.get(self.test, self.test)
        if test == "like":
            found = fnmatchcase(value, self.operand) if isinstance(value, str) else None
        else:
            answers = {_equal(value, wanted) for wanted in (self.operand if test == "in" else [self.operand])}
            found = True if True in answers else False if False in answers else None
        return found if found is None or test == self.test else not found


@lru_cache(maxsize=4096)
def parse(text: str) -> Condition:
    match = _FORM.fullmatch(text.strip())
    if not match:
        raise ValidationError(f"{text!r} is not an argument, a test and a value, such as amount > 500.")
    path, test, written = match[1], (match[2] or match[3]).replace("==", "="), match[4]
    operand: Any = written
    with suppress(ValueError, ArithmeticError, RecursionError):
        operand = json.loads(written, parse_float=Decimal, parse_int=Decimal, parse_constant=str)
    if test in _ORDERINGS and not isinstance(operand, Decimal):
        raise ValidationError(f"In {text!r}, {test} needs a plain number, such as 1500.50.")
    if test.endswith("in") and not (isinstance(operand, list) and operand):
        raise ValidationError(f'In {text!r}, {test} needs a list, such as ["EUR", "USD"].')
    if test.endswith("like") and not isinstance(operand, str):
        operand = written
    if operand is written and re.search(r"\s", written):
        raise ValidationError(
            f'In {text!r}, put "quotes" around a value with spaces. Give each condition its own line.'
        )
    return Condition(path, test, operand)


def value_at(arguments: Any, path: str) -> Any:
    for key in path.split("."):
        arguments = arguments.get(key, MISSING) if isinstance(arguments, dict) else MISSING
    return arguments


def as_number(value: Any) -> Decimal | None:
    """Text that is plainly a number counts too, since many tools take amounts that way."""
    if isinstance(value, bool):
        return None
    if isinstance(value, int | float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return Decimal(str(value))
    return None


def _equal(value: Any, wanted: Any) -> bool | None:
    if isinstance(wanted, Decimal):
        number = as_number(value)
        return None if number is None else number == wanted
    return value == wanted if type(value) is type(wanted) else None
