"""Words as BM25 counts them. A term's id is a hash of its stem, so no vocabulary is stored."""

import re
import threading
import unicodedata
import zlib
from collections import Counter

import Stemmer

DIMENSIONS = 1_000_000_000
K1, B = 1.2, 0.75
# Chunks are cut to much the same size, so a constant serves, and a weight never needs computing again.
USUAL_LENGTH = 90

STOP_WORDS = frozenset(
    """a about an and any are as at be been but by can could did do does for from had has have how i if in into
    is it its me my of on or our should so such than that the their them then there these they this those to us
    was we were what when where which who why will with would you your""".split()  # noqa: SIM905
)
# Scripts that are written without spaces are matched character by character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_stemmers = threading.local()


def words(text: str) -> list[str]:
    folded = text.casefold()
    if not folded.isascii():
        folded = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", folded)))
    return [word for word in _WORD.findall(folded) if word not in STOP_WORDS]


def count(text: str) -> Counter[int]:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    return Counter(zlib.crc32(stem.encode()) % DIMENSIONS + 1 for stem in _stemmers.english.stemWords(words(text)))


def weights(counts: Counter[int]) -> str:
    """As a pgvector `sparsevec`."""
    damping = K1 * (1 - B + B * counts.total() / USUAL_LENGTH)
    pairs = ",".join(f"{term}:{times / (times + damping):.4f}" for term, times in sorted(counts.items()))
    return f"{{{pairs}}}/{DIMENSIONS}"
