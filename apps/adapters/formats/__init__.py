"""Turns a file's bytes into a document."""

from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from apps.adapters.formats import catalog, isolation, ocr, properties
from apps.core.errors import TooLarge

if TYPE_CHECKING:
    from apps.connectors.kinds import Document

LARGEST_FILE = 50 * 1024 * 1024
REVISION = 4
"""Raise it when a reader's results change, and every file is read again."""


def is_supported(name: str) -> bool:
    return catalog.format_of(name) is not None


def edition() -> str:
    """Changes when the same bytes might now give another result."""
    return f"{REVISION}+ocr" if ocr.is_installed() else str(REVISION)


def extract(name: str, content: bytes, encoding: str = "") -> "Document":
    """Without its `uri`. `encoding` is for text that is not Unicode. Raises `Invalid`, `TooLarge` or `Timeout`."""
    # Imported here because the parsers' process imports this package too, and has no Django.
    from apps.connectors.kinds import Document, Place, SourceKind
    from apps.sources.masking import ABOVE_LINKS

    if len(content) > LARGEST_FILE:
        raise TooLarge(f"It is larger than the limit of {LARGEST_FILE // 1024 // 1024} MB.")
    form = catalog.identify(name, content)
    draft = (isolation.read if form.is_isolated else catalog.read)(name, content, encoding)
    properties.append_links(draft, ABOVE_LINKS)
    return Document(
        title=draft.title or PurePosixPath(name).stem,
        text=draft.text,
        uri="",
        places=[Place(*place) for place in draft.places],
        kind=SourceKind.MESSAGE if form.document_type == "email" else SourceKind.DOCUMENT,
        document_type=form.document_type,
        schema_hash=draft.schema_hash,
        gaps=draft.gaps_in_words,
    )
