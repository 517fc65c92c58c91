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
    text = decode(content, encoding)
    csv.field_size_limit(len(text) + 1)
    if hint := _EXCEL_HINT.match(text):
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = max(SEPARATORS, key=lambda candidate: _rows_alike(text[:SAMPLE_LENGTH], candidate))
    draft, rows = Draft(), tidy(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    draft.note_columns(rows)
    draft.add(as_table(rows))
    return draft


def _rows_alike(sample: str, separator: str) -> int:
    """How many rows it cuts into the same number of cells. `csv.Sniffer` gives up at a title above the header."""
    rows = islice(csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True), SAMPLE_ROWS)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
