"""Cuts a version's text into passages."""

from collections.abc import Iterator

from semantic_text_splitter import MarkdownSplitter

from apps.adapters.formats import properties
from apps.sources.models import SourceVersion

SHORTEST, USUAL, LONGEST = 300, 600, 1200
"""In characters. A scrap below the first joins its neighbour, which may take that past the last."""
WINDOW = 32 * LONGEST
"""The splitter is given no more at once, since its time grows faster than the text."""

_splitter = MarkdownSplitter((USUAL, LONGEST))


def of(version: SourceVersion) -> Iterator[tuple[int, str]]:
    """Each with its offset. A page or heading starts a new one, so an edit moves no passage of another section."""
    text, begins = version.text, 0
    for start, label in version.places:
        if label in properties.PLACES and start == version.places[-1][0]:
            text = text[:start]
            break
        if start - begins >= SHORTEST:
            yield from _of_section(text, begins, start)
            begins = start
    yield from _of_section(text, begins, len(text))


def _of_section(text: str, begins: int, ends: int) -> Iterator[tuple[int, str]]:
    for cut in [*_cuts(text, begins, ends), ends]:
        if cut == ends or min(cut - begins, ends - cut) >= SHORTEST:
            if passage := text[begins:cut].strip():
                yield text.index(passage[0], begins), passage
            begins = cut


def _cuts(text: str, begins: int, ends: int) -> Iterator[int]:
    while ends - begins > LONGEST + SHORTEST:
        stops = min(begins + WINDOW, ends)
        cuts = [begins + offset for offset, _ in _splitter.chunk_indices(text[begins:stops]) if offset]
        yield from cuts
        # The window may have cut its last passage short, so the next one begins with it.
        begins = cuts[-1] if cuts and stops < ends else stops
        yield begins
