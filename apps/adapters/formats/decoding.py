"""Bytes as text."""

import codecs
import re
from contextlib import suppress

from apps.core.errors import Invalid

WESTERN = "cp1252"
CANDIDATES = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(WESTERN, "cp1250", "cp1254", "cp932", "gb18030", "cp949", "cp950"),
)
OTHER_ALPHABETS = ("cp1251", "cp1253", "cp1255", "cp1256")
"""Candidates only if there is a whole word outside ASCII. Otherwise the French à is taken for a Russian word."""
WESTERN_HEAD_START = 0.025
"""In the detector's confidence. A lone £ or ñ fits several code pages about equally well."""
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

_WORD_OUTSIDE_ASCII = re.compile(rb"[\x80-\xff]{3}")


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
        # One byte pasted in or cut off must not garble every other accent. No old encoding passes for UTF-8 this well.
        text = content.decode(errors="replace")
        accents = len(text) - len(text.encode("ascii", "ignore"))
        return text if text.count("\ufffd") * 5 <= accents or content.startswith(codecs.BOM_UTF8) else None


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

    if b"\0" not in content and not content.startswith(BYTE_ORDER_MARKS):
        content = b"\n".join(line for line in content.splitlines() if not line.isascii())  # the rest tells nothing
    is_latin = not _WORD_OUTSIDE_ASCII.search(content)
    guesses = chardet.detect_all(
        content,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=CANDIDATES if is_latin else CANDIDATES + OTHER_ALPHABETS,
        no_match_encoding=WESTERN if is_latin else None,
    )
    if (best := guesses[0])["encoding"] is None:
        raise Invalid("It is not text, or its encoding cannot be told. If it is text, save it as UTF-8.")
    close = [guess["encoding"] for guess in guesses if guess["confidence"] + WESTERN_HEAD_START >= best["confidence"]]
    return WESTERN if WESTERN in close else best["encoding"]
