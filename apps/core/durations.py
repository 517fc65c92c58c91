"""Lengths of time as people write them: `90s`, `15m`, `12h`, `3d`."""

import re
from datetime import timedelta

from django.core.exceptions import ValidationError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
LONGEST = timedelta(days=3660)


def parse(text: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,7}) ?([dhms])", text.strip().lower())
    length = timedelta(seconds=int(match[1]) * _UNITS[match[2]]) if match else timedelta()
    if not timedelta() < length <= LONGEST:
        raise ValidationError("Give a whole number and a unit, such as 90s, 15m, 12h or 3d, up to ten years.")
    return length


def spell(length: timedelta) -> str:
    seconds = round(length.total_seconds())
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)
