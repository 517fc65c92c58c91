"""A passage as a list of results shows it: without markup, near the query's words, and with those marked."""

import re
from typing import NamedTuple

import numpy as np

from apps.search import terms

LENGTH = 420
LEAD = 80

_LINK = re.compile(r"!?\[([^\[\]]*+)\]\([^()]*+\)")
_HEADING = re.compile(r"^#{1,6}[ \t](.+)", re.MULTILINE)
_MARKUP = re.compile(r"^[ \t]*+[>*+-][ \t]|^[-|: ]{3,}+$|\*\*|`", re.MULTILINE)


class Piece(NamedTuple):
    text: str
    is_match: bool = False


def of(passage: str, query: str) -> list[Piece]:
    text = " ".join(_MARKUP.sub("", _HEADING.sub(r"\1 ·", _LINK.sub(r"\1", passage))).split())
    wanted = set(terms.distinct(query).tolist())
    matches = [
        (word, found)
        for word in terms.WORD.finditer(text)
        if (found := wanted.intersection(np.frombuffer(terms.of(word[0]), terms.TERM).tolist()))
    ]

    def coverage(start: int) -> int:
        return len(set[int]().union(*(found for word, found in matches if start <= word.start() < start + LENGTH)))

    begins = max([0, *(text.rfind(" ", 0, max(0, word.start() - LEAD)) + 1 for word, _ in matches)], key=coverage)
    ends = len(text) if len(text) <= begins + LENGTH else max(text.rfind(" ", 0, begins + LENGTH), begins + LEAD * 2)
    pieces, done = [Piece("… " if begins else "")], begins
    for word, _ in matches:
        if begins <= word.start() < ends:
            pieces += [Piece(text[done : word.start()]), Piece(word[0], is_match=True)]
            done = word.end()
    return [*pieces, Piece(text[done:ends]), Piece(" …" if ends < len(text) else "")]
