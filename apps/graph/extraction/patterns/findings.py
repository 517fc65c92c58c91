"""What the patterns read, and what they give back."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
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

    @cached_property
    def body_end(self) -> int:
        """Where the front matter begins, which is kept after the text."""
        return self.places[-1][0] if self.places and self.places[-1][1] == properties.PLACE else len(self.text)

    @cached_property
    def prose(self) -> str:
        """With blocks of code blanked out, since what they show is an example."""
        if "```" not in self.text and "~~~" not in self.text:
            return self.text
        body, front_matter = self.text[: self.body_end], self.text[self.body_end :]
        return _FENCED.sub(lambda block: " " * len(block[0]), body) + front_matter

    @cached_property
    def _starts(self) -> list[int]:
        return [start for start, _ in self.places]

    def section_at(self, offset: int) -> tuple[int, str]:
        """Where it begins, and its heading if it has one."""
        place = bisect_right(self._starts, offset) - 1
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
