"""What folders, buckets and libraries have in common in taking files."""

import codecs
import posixpath
from typing import Annotated

from pydantic import AfterValidator, Field

from apps.adapters import formats
from apps.connectors.kinds import Skipped
from apps.core.errors import TooLarge

HIDDEN = (".", "~$")  # the second begins the lock file of an open Office document


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name or "ascii", "ignore")  # which refuses codecs that are not for text, too
    except LookupError:
        raise ValueError(f"{name!r} is not the name of an encoding") from None
    return name and codecs.lookup(name).name


Encoding = Annotated[
    str,
    AfterValidator(_known_encoding),
    Field(
        title="Encoding of older files",
        description="For text that is not Unicode, such as cp1252, cp1251 or cp932. If empty, it is detected.",
    ),
]


def marker_ending(encoding: str) -> str:
    """Has every file read again when the same bytes might give another text."""
    return f":{encoding}:{formats.edition()}"


def unsupported(path: str) -> Skipped:
    suffix = posixpath.splitext(path)[1].lower()[:20]
    return Skipped(path, f"Cortex does not read {f'{suffix} files' if suffix else 'files without an extension'}.")


def check_size(size: int) -> None:
    if size > formats.LARGEST_FILE:
        raise TooLarge(f"It is larger than the limit of {formats.LARGEST_FILE // 1024 // 1024} MB.")
