"""Parts of a version's text for one reader. Offsets are always those of the stored text, whatever is masked."""

from bisect import bisect_right
from functools import lru_cache
from uuid import UUID

from django.db.models import Value
from django.db.models.functions import StrIndex, Substr

from apps.core.actor import Actor
from apps.ledger.redaction import MASK
from apps.sources import masking
from apps.sources.models import SourceVersion


class Text:
    """With nothing masked, the database cuts out the part that is asked for."""

    def __init__(self, version: SourceVersion) -> None:
        self._row = SourceVersion.objects.filter(pk=version.pk)

    def part(self, start: int, end: int) -> str:
        return self._row.values_list(Substr("text", start + 1, end - start), flat=True).get() if end > start else ""

    def shown_at(self, offset: int) -> int:
        """Where a stored offset falls in the reader's text."""
        return offset

    def find(self, passage: str) -> tuple[int, int] | None:
        place = self._row.values_list(StrIndex("text", Value(passage)), flat=True).get()
        return (place - 1, place - 1 + len(passage)) if place else None


class MaskedText(Text):
    """Masked as a whole, or a part that begins after a label would give its value away."""

    def __init__(self, stored: str, shown: str) -> None:
        self._shown = shown
        self._stored_starts, self._shown_starts = [0], [0]
        in_stored = in_shown = 0
        for kept in shown.split(MASK):
            found = stored.find(kept, in_stored)
            if found < 0:  # masking has laid the text out anew, as it does JSON
                break
            in_stored = found + len(kept)
            self._stored_starts += [found, in_stored]
            self._shown_starts += [in_shown, in_shown + len(kept)]
            in_shown += len(kept) + len(MASK)
        self._stored_starts.append(len(stored))
        self._shown_starts.append(len(shown))

    def part(self, start: int, end: int) -> str:
        return self._shown[self.shown_at(start) : self.shown_at(end)]

    def shown_at(self, offset: int) -> int:
        return _carry(offset, self._stored_starts, self._shown_starts)

    def find(self, passage: str) -> tuple[int, int] | None:
        if (place := self._shown.find(passage)) < 0:
            return None
        start, end = (_carry(at, self._shown_starts, self._stored_starts) for at in (place, place + len(passage)))
        return start, end


def for_reader(actor: Actor, version: SourceVersion) -> Text:
    fields = masking.fields_for(actor, version.source.connector_id)
    return _masked(version.pk, fields) if fields else Text(version)


@lru_cache(maxsize=2)  # a long text is read a part at a time
def _masked(version_id: UUID, fields: frozenset[str]) -> MaskedText:
    stored = SourceVersion.objects.values_list("text", flat=True).get(pk=version_id)
    return MaskedText(stored, masking.hide(fields, stored))


def _carry(offset: int, starts: list[int], their_starts: list[int]) -> int:
    """From one text to another, given where each of their stretches begins."""
    stretch = bisect_right(starts, offset) - 1
    if stretch == len(starts) - 1:
        return their_starts[-1]
    return min(their_starts[stretch] + offset - starts[stretch], their_starts[stretch + 1])
