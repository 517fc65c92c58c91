"""Finds the names of all dictionaries in one pass over a text."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from uuid import UUID

from ahocorasick_rs import AhoCorasick

from apps.graph.extraction.patterns.findings import LONGEST_NAME, WORDED, Finding, Named, Page

WINDOW = 100_000
"""Of text searched at once, which bounds the matches that are held in memory."""
LONGEST_ABBREVIATION = 5

_ALIKE = str.maketrans({"\n": " ", "\t": " ", "\xa0": " ", "\u2019": "'", "\u0130": "i"})
_GOES_ON = re.compile(r"\w|[-.@/]\w")
_GOES_BACK = re.compile(r"(?:\w|\w[-.@/])\Z")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


class Matcher:
    """Each entity's `learnt_from` is its dictionary."""

    def __init__(self, spellings: Iterable[tuple[str, Named]]) -> None:
        self._by_folded: dict[str, list[tuple[str, Named]]] = defaultdict(list)
        for spelling, entity in spellings:
            if len(spelling) > 1:
                self._by_folded[_folded(spelling)].append((spelling, entity))
        self._patterns = list(self._by_folded)
        self._automaton = AhoCorasick(self._patterns) if self._patterns else None

    def named(self, name: str, types: Collection[str], dictionaries: Collection[UUID]) -> Named | None:
        """In any case, since a field's value is known to be a name. None if it could be several."""
        entries = self._by_folded.get(_folded(name), ())
        found = {one[:3]: one for _, one in entries if one.type in types and one.learnt_from in dictionaries}
        return next(iter(found.values())) if len(found) == 1 else None

    def findings(self, page: Page, most: int) -> Iterator[Finding]:
        """The longest match is chosen within each dictionary, or one would show through in another's results."""
        text = page.text
        seen: dict[UUID | None, set[Named]] = defaultdict(set)
        reached: dict[UUID | None, int] = defaultdict(int)
        for start, end, entries in self._matches(text):
            meant: dict[UUID | None, set[Named]] = defaultdict(set)
            for spelling, entity in entries:
                if start >= reached[entity.learnt_from] and _agrees_in_case(spelling, text[start:end]):
                    meant[entity.learnt_from].add(entity)
            for dictionary, entities in meant.items():
                reached[dictionary] = end
                if len(entities) > 1:  # a person and a customer, say: only a word beside the name can tell
                    beside = text[max(start - 16, 0) : end + 16].lower()
                    entities = {one for one in entities if one.type in beside}
                if len(entities) == 1 and len(seen[dictionary]) < most and not entities <= seen[dictionary]:
                    seen[dictionary] |= entities
                    yield Finding(page.document, "mentions", entities.pop(), *page.line_at(start, end), WORDED)

    def _matches(self, text: str) -> Iterator[tuple[int, int, list[tuple[str, Named]]]]:
        """Whole words only: leftmost first, and then longest."""
        for offset in range(0, len(text), WINDOW) if self._automaton else ():
            assert self._automaton is not None
            part = _folded(text[offset : offset + WINDOW + LONGEST_NAME])
            found = self._automaton.find_matches_as_indexes(part, overlapping=True)
            for pattern, begins, ends in sorted(found, key=lambda match: (match[1], -match[2])):
                start, end = offset + begins, offset + ends
                is_part = _GOES_ON.match(text, end) or _GOES_BACK.search(text, max(start - 2, 0), start)
                if begins < WINDOW and (not is_part or _UNSPACED.match(text, start)):
                    yield start, end, self._by_folded[self._patterns[pattern]]


def _folded(text: str) -> str:
    """Of the same length, so that offsets hold."""
    return text.translate(_ALIKE).lower()


def _agrees_in_case(spelling: str, written: str) -> bool:
    """`IT` is not `it`, nor `Slack` `slack`. A name of several words is a name in any case."""
    if spelling.isupper() and len(spelling) <= LONGEST_ABBREVIATION:
        return written == spelling
    return not (spelling.isalpha() and not spelling.islower() and written.islower())
