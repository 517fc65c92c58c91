"""Bytes as text."""

import codecs
from contextlib import suppress

from apps.core.errors import Invalid

WESTERN = "cp1252"
CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"),
)
WESTERN_HEAD_START = 0.01
"""In the detector's confidence. A lone £ or ñ fits several code pages about equally well."""
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def decode(content: bytes, encoding: str = "", declared: str = "") -> str:
    """`declared` is what the file says of itself. `encoding` is the connector's, for what is not Unicode."""
    text = _as_declared(content, declared) or _undeclared(content, encoding)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")


def _as_declared(content: bytes, declared: str) -> str | None:
    if declared and not content.startswith(BYTE_ORDER_MARKS):
        with suppress(LookupError, ValueError):
            if codecs.lookup(declared).name not in {"iso8859-1", WESTERN}:
                return content.decode(declared)
            # Programs put these labels on both UTF-8 and cp1252.
            return _as_utf8(content) or content.decode(WESTERN)
    return None


def _as_utf8(content: bytes) -> str | None:
    if b"\0" in content and content.count(0) * 50 > len(content):
        return None  # more than a stray NUL, so UTF-16 or not text
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None


def _undeclared(content: bytes, encoding: str) -> str:
    if (text := _as_utf8(content)) is not None:
        return text
    if not encoding or b"\0" in content or content.startswith(BYTE_ORDER_MARKS):
        return content.decode(_detect(content), "replace")
    try:
        return content.decode(encoding)
    except (LookupError, ValueError):
        raise Invalid(f"It is not text in Unicode or in the connector's encoding, {encoding}.") from None


def _detect(content: bytes) -> str:
    import chardet

    guesses = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=len(content), include_encodings=CANDIDATES, compat_names=False
    )
    if (best := guesses[0])["encoding"] is None:
        raise Invalid("It is not text.")
    close = [guess["encoding"] for guess in guesses if guess["confidence"] + WESTERN_HEAD_START >= best["confidence"]]
    return WESTERN if WESTERN in close else best["encoding"]
