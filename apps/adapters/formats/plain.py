"""Plain text."""

from apps.adapters.formats.decoding import decode
from apps.adapters.formats.draft import Draft


def read(content: bytes, encoding: str) -> Draft:
    draft = Draft()
    draft.add(decode(content, encoding))
    draft.offer_opening_line()
    return draft
