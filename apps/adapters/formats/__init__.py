"""Turns a file's bytes into a document."""

import re
from pathlib import PurePosixPath

import charset_normalizer

from apps.adapters.formats import markdown
from apps.connectors.kinds import Document
from apps.core.errors import Invalid, TooLarge

LARGEST_FILE = 50 * 1024 * 1024
TYPES = {".md": "markdown", ".markdown": "markdown", ".txt": "text", ".text": "text"}


def is_supported(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in TYPES


def edition() -> str:
    """Changes when the same bytes might now give another result."""
    return "1"


def extract(name: str, content: bytes, encoding: str = "") -> Document:
    """Without its `uri`. `encoding` is for text that is not Unicode. Raises `Invalid`, `TooLarge` or `Timeout`."""
    path = PurePosixPath(name)
    if not is_supported(name):
        raise Invalid("Cortex does not read files of this type.")
    if len(content) > LARGEST_FILE:
        raise TooLarge(f"It is larger than the limit of {LARGEST_FILE // 1024 // 1024} MB.")
    isolation = ["utf_8", "utf_16", "utf_32", encoding or "cp1252"]
    if (decoded := charset_normalizer.from_bytes(content, cp_isolation=isolation).best()) is None:
        raise Invalid("It is not text.")
    text = re.sub(r"\r\n?", "\n", str(decoded)).strip()
    if not text:
        raise Invalid("It is empty.")
    document_type = TYPES[path.suffix.lower()]
    title, text = markdown.read(text) if document_type == "markdown" else ("", text)
    return Document(" ".join(title.split()) or path.stem, text, "", document_type=document_type)
