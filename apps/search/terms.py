"""Words as BM25 counts them. A term is a hash of its stem, so no vocabulary is stored."""

import re
import threading
import unicodedata
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import chain

import numpy as np
import Stemmer
from django.conf import settings
from numpy.typing import NDArray

TERM = np.dtype("<u4")
MOST_REMEMBERED = 150_000
LONGEST_REMEMBERED = 40
MOST_PARTS_WITHIN = 4

ENGLISH_STOP_WORDS = frozenset(
    """a about an and any are as at be been but by can could did do does for from had has have how i if in into
    is it its me my of on or our should so such than that the their them then there these they this those to us
    was we were what when where which who why will with would you your""".split()  # noqa: SIM905
)
_PUNCTUATION = ".,;:!?()[]\"'*`"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Chinese characters
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u0652\u0900-\u0963\u0981-\u0dff"  # which `\w` leaves out
WORD = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
_JOINED = re.compile(r"[a-z0-9]++(?:(?:[-_\u2010-\u2013]|(?<=[0-9])[./](?=[0-9]))[a-z0-9]++)*+")
_THREE_DIGITS = re.compile(r"(?:[^0-9]*+[0-9]){3}")
_QUANTITY = re.compile(r"[0-9]++(?:\.[0-9]++)?(?:-?[a-z]++)*+")
_SEPARATOR = re.compile("[^a-z0-9]")
_LETTERS_OR_DIGITS = re.compile("[a-z]+|[0-9]+")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")


class _Analyser(dict[str, bytes]):
    """The terms of each run of characters between spaces. Most runs recur, so most cost one lookup."""

    def __init__(self, language: str) -> None:
        self._stemmer, self._stemming = Stemmer.Stemmer(language, 0), threading.Lock()
        self._stop_words = ENGLISH_STOP_WORDS if language == "english" else frozenset()

    def __missing__(self, run: str) -> bytes:
        bare = run.strip(_PUNCTUATION)
        if len(bare) > 1 and bare.isupper() and bare.lower() in self._stop_words:
            terms = _hashed(bare)  # IT, US or WHO
        elif bare.lower() != run:
            terms = self[bare.lower()]
        else:
            folded = _folded(run)
            terms = b"".join(map(_hashed, chain(self._stems(folded), () if run.isalpha() else _identifiers_in(folded))))
        if len(self) >= MOST_REMEMBERED:
            self.clear()
        if len(run) <= LONGEST_REMEMBERED:
            self[run] = terms
        return terms

    def _stems(self, folded: str) -> Iterator[str]:
        for found in WORD.finditer(folded):
            word = found[0]
            if found["unspaced"]:
                yield from word
                yield from (word[place : place + 2] for place in range(len(word) - 1))
            elif word not in self._stop_words:
                with self._stemming:
                    stem = self._stemmer.stemWord(word)
                yield stem if stem.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", stem))


def of(text: str) -> bytes:
    """An array of `TERM`, with repeats."""
    return b"".join(map(_analyser(settings.CORTEX_SEARCH_LANGUAGE).__getitem__, text.split()))


def distinct(text: str) -> NDArray[np.uint32]:
    return np.unique(np.frombuffer(of(text), TERM))


def identifiers(text: str) -> dict[int, str]:
    """Such as INV-20391, by the terms that stand for them."""
    found = {joined: term for joined in _JOINED.findall(_folded(text)) if (term := _identifier(joined))}
    return {int.from_bytes(_hashed(term), "little"): joined.upper() for joined, term in found.items()}


@cache
def _analyser(language: str) -> _Analyser:
    return _Analyser(language)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()


def _identifiers_in(folded: str) -> Iterator[str]:
    """Whole ones, and those within them, such as INV-1234 in SPARSE-2024-INV-1234."""
    for joined in filter(_THREE_DIGITS.match, _JOINED.findall(folded)):
        parts = _SEPARATOR.split(joined)
        within = (
            "-".join(parts[first : last + 1])
            for first, opening in enumerate(parts)
            for last in range(first, min(first + MOST_PARTS_WITHIN, len(parts)))
            if opening[0].isalpha() and parts[last][-1].isdigit()
        )
        yield from set(filter(None, map(_identifier, (joined, *within))))


def _identifier(joined: str) -> str | None:
    """However it is punctuated, save that 1-234 is not 12-34."""
    if _THREE_DIGITS.match(joined) and not _QUANTITY.fullmatch(joined):
        return "#" + "-".join(_LETTERS_OR_DIGITS.findall(joined))
    return None


def _hashed(term: str) -> bytes:
    return zlib.crc32(term.encode(errors="replace")).to_bytes(TERM.itemsize, "little")
