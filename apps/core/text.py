"""Text from outside, made fit for PostgreSQL."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replaces NUL and lone surrogates, one for one, so that offsets into the text still hold."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)
