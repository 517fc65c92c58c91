"""A binding's line for approvers, such as `Refund {amount} euros of {order}`."""

import json
import re
from typing import Any

from apps.core import conditions
from apps.core.text import storable

LONGEST_VALUE = 80
_PLACE = re.compile(r"\{([\w.-]+)\}")
_WORD = re.compile(r"[\w.@/+-]+")


def fill(template: str, arguments: Any) -> str:
    return storable(_PLACE.sub(lambda place: _spelt(conditions.value_at(arguments, place[1])), template))


def _spelt(value: Any) -> str:
    """Anything longer than a word is quoted, so that a caller's text cannot pass for the template's."""
    if value is conditions.MISSING:
        return "(not given)"
    if isinstance(value, str) and len(value) > LONGEST_VALUE:
        return json.dumps(f"{value[:LONGEST_VALUE]}…", ensure_ascii=False)
    text = value if isinstance(value, str) and _WORD.fullmatch(value) else json.dumps(value, ensure_ascii=False)
    return text if isinstance(value, str) or len(text) <= LONGEST_VALUE else "(see the arguments)"
