"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from apps.adapters.formats.decoding import decode
from apps.adapters.formats.draft import Draft, as_table, tidy

SEPARATORS = "\t;,|"
"""Of two that fit equally well the earlier wins, since commas are common within cells."""
SAMPLE_LENGTH, SAMPLE_ROWS = 100_000, 200

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


def read(content: bytes, encoding: str) -> Draft:
    separator, text = separated(decode(content, encoding))
    draft, rows = Draft(), tidy(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    draft.note_columns(rows)
    draft.add(as_table(rows))
    return draft


def separated(text: str) -> tuple[str, str]:
    """The separator, and the text without a first line that names it, as Excel's do."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    if hint := _EXCEL_HINT.match(text):
        return hint[1], text[hint.end() :]
    return max(SEPARATORS, key=lambda candidate: _rows_alike(text[:SAMPLE_LENGTH], candidate)), text


def _rows_alike(sample: str, separator: str) -> int:
    """How many rows it cuts into the same number of cells. `csv.Sniffer` gives up at a title above the header."""
    rows = islice(csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True), SAMPLE_ROWS)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
