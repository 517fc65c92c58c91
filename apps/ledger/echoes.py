"""Finds values that were masked in one place wherever else a text repeats them."""

import json
import re
from typing import Any

from apps.ledger.secret_signs import MASK

SHORTEST = 3
MOST_WORDS = 16
"""A longer value is looked for in runs of this many words, which bounds the work at each word of a text."""

# In scripts that put no spaces between words, a value can begin at any character.
_WORD = re.compile(r"[A-Za-z0-9]+|(?![\x00-\x7f])\w")
_END = ""


class Echoes:
    """A tree of words, so a text is read once however many values there are. Case and punctuation do not count."""

    def __init__(self) -> None:
        self._tree: dict[str, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._tree)

    def add(self, value: Any) -> None:
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self.add(item)
        elif isinstance(value, str) and value != MASK:
            if _is_telling(value):
                self._add_spellings(value, json.dumps(value, ensure_ascii=False)[1:-1], json.dumps(value)[1:-1])
        elif isinstance(value, int | float) and not isinstance(value, bool):
            number = int(value) if value % 1 == 0 else value
            if _is_telling(str(number)):
                rounded = [f"{number:.2f}", f"{number:,.2f}"] if isinstance(number, float) and abs(number) > 1 else []
                self._add_spellings(str(number), f"{number:,}", *rounded)

    def mask(self, text: str) -> str:
        begun: list[tuple[int, dict[str, Any]]] = []
        found: list[tuple[int, int]] = []
        for word in _WORD.finditer(text):
            key = word[0].lower()
            if begun or key in self._tree:
                begun = [(start, node[key]) for start, node in (*begun, (word.start(), self._tree)) if key in node]
                found += [(start, word.end()) for start, node in begun if _END in node][:1]
        parts, done = [], 0
        for start, end in sorted(found):
            if start >= done:
                parts += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def _add_spellings(self, *spellings: str) -> None:
        for spelling in set(spellings):
            words = [word.lower() for word in _WORD.findall(spelling)]
            last = max(len(words) - MOST_WORDS, 0)
            for start in (*range(0, last, MOST_WORDS - 1), last):
                node = self._tree
                for word in words[start : start + MOST_WORDS]:
                    node = node.setdefault(word, {})
                node[_END] = True


def _is_telling(value: str) -> bool:
    """A shorter value turns up in ordinary text by chance."""
    return len("".join(_WORD.findall(value))) >= (SHORTEST if value.isascii() else 2)
