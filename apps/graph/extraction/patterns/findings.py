"""What the patterns read, and what they give back."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from operator import itemgetter
from typing import NamedTuple
from uuid import UUID

from apps.adapters.formats import properties

LONGEST_NAME = 120

STATED, WORDED, GUESSED = 0.95, 0.9, 0.8
"""Confidence in what a field or link states, in what a sentence says, and in what only looks like a name or an id."""

_FENCED = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+).*?(?:^[ \t]*+\1|\Z)", re.DOTALL | re.MULTILINE)


class Named(NamedTuple):
    type: str
    name: str
    key: str = ""
    """What tells it from others of its type, if its name does not."""
    learnt_from: UUID | None = None
    """The other source that named it. Only those who may read that too may know of the finding."""


class Finding(NamedTuple):
    subject: Named
    predicate: str
    object: Named | str
    start: int
    end: int
    confidence: float = STATED
    valid_from: date | None = None
    valid_until: date | None = None


Lookup = Callable[[str, Collection[str]], Named | None]
"""The known entity that has this name and one of these types."""


@dataclass
class Page:
    document: Named
    path: str
    text: str
    places: Sequence[tuple[int, str]] = ()
    is_mail: bool = False
    known: Lookup = lambda name, types: None

    body_end: int = field(init=False)
    """Where the front matter or the list of links begins, which is kept after the text."""
    prose: str = field(init=False)
    """With blocks of code blanked out, since what they show is an example."""

    def __post_init__(self) -> None:
        text, places = self.text, self.places
        self.body_end = end = places[-1][0] if places and places[-1][1] in properties.PLACES else len(text)
        has_code = "`" in text or "~" in text
        self.prose = _FENCED.sub(lambda block: " " * len(block[0]), text[:end]) + text[end:] if has_code else text

    def section_at(self, offset: int) -> tuple[int, str]:
        """Where it begins, and its heading if it has one."""
        place = bisect_right(self.places, offset, key=itemgetter(0)) - 1
        start, label = self.places[place] if place >= 0 else (0, "")
        return start, label if self.text.startswith(("#", label), start) else ""

    def line_at(self, start: int, end: int, reach: int = 160) -> tuple[int, int]:
        """The span, with as much of its line as shows what it is about."""
        low, high = max(start - reach, 0), min(end + reach, len(self.text))
        before, after = self.text.rfind("\n", low, start), self.text.find("\n", end, high)
        if before < 0 and low:
            before = self.text.find(" ", low, start)
        if after < 0 and high < len(self.text):
            after = self.text.rfind(" ", end, high)
        return max(before + 1, low), after if after >= 0 else high
