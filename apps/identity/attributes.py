"""A principal's attributes, such as a region, which a semantic model's row constraints compare with a column."""

import re
from typing import Any

from django.core.exceptions import ValidationError

MOST_NAMES, MOST_VALUES, LONGEST = 50, 1_000, 200

Attributes = dict[str, str | list[str]]


def clean(given: Any) -> Attributes:
    if not isinstance(given, dict) or len(given) > MOST_NAMES:
        raise _refusal(f"Give up to {MOST_NAMES} names, each with a text or a list of texts, as `region: North`.")
    cleaned: Attributes = {}
    for name, value in sorted(given.items(), key=lambda item: str(item[0])):
        if not re.fullmatch(r"\w{1,100}", str(name)) or name == "groups":
            raise _refusal(f"{name!r} cannot be a name. Use letters, digits and underscores, but not `groups`.")
        values = list(dict.fromkeys(_text(name, one) for one in (value if isinstance(value, list) else [value])))
        if len(values) > MOST_VALUES:
            raise _refusal(f"{name} has more than {MOST_VALUES:,} values.")
        if values:
            cleaned[str(name)] = values if len(values) > 1 else values[0]
    return cleaned


def pairs(attributes: Attributes) -> list[tuple[str, str]]:
    return [(name, one) for name, value in attributes.items() for one in ([value] if isinstance(value, str) else value)]


def _text(name: str, value: Any) -> str:
    text = str(value).strip()
    if type(value) not in (str, int) or not 0 < len(text) <= LONGEST or not text.isprintable():
        raise _refusal(f"Each value of {name} must be one line of text, of 1 to {LONGEST} characters.")
    return text


def _refusal(message: str) -> ValidationError:
    return ValidationError({"attributes": message})
