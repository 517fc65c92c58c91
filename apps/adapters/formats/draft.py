"""A document as a reader builds it, block by block."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import multimode

from apps.core.errors import TooLarge

LONGEST_TEXT = 20_000_000
MOST_PLACES = 50_000
MOST_GAPS = 20
MOST_LINKS = 2_000
LONGEST_LABEL = 300
ROWS_NEAR_HEADER = 30

_LINE_APART = re.compile(r"([^\W_].{0,299}+)(?<![,:;])\n(?:[ \t]*+\n|.{300})")
_PLACEHOLDER_TITLE = re.compile(
    r"\(?(untitled|no title|title|unknown|anonymous|unspecified|none|slide|book|sheet)\)? ?\d*"
    r"|((word |untitled )?document|(powerpoint )?presentation) ?\d*"
    r"|microsoft (word|powerpoint|excel) - .*|.*\.(docx?|pptx?|xlsx?|pdf|rtf|odt|indd|dvi|tex|tmp|txt|html?)|\W*",
    re.IGNORECASE,
)


def one_line(text: str) -> str:
    return " ".join(text.split())


def as_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


@dataclass
class Draft:
    stated_title: str = ""
    first_heading: str = ""
    parts: list[str] = field(default_factory=list)
    length: int = 0
    """Where the next block will begin."""
    places: list[tuple[int, str]] = field(default_factory=list)
    columns: list[list[str]] = field(default_factory=list)
    """The column names of each table of a tabular file."""
    gaps: list[str] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)
    """The words and target of each hyperlink whose target is not in the text."""

    @property
    def text(self) -> str:
        return "\n\n".join(self.parts)

    @property
    def title(self) -> str:
        return self.stated_title or self.first_heading

    @property
    def schema_hash(self) -> str:
        return hashlib.sha256(json.dumps(self.columns).encode()).hexdigest() if self.columns else ""

    @property
    def gaps_in_words(self) -> str:
        more = len(self.gaps) - MOST_GAPS
        return " ".join(self.gaps[:MOST_GAPS] + [f"And {more} more."] * (more > 0))

    def offer_title(self, title: str | None) -> None:
        """From a file's properties, where programs leave placeholders and file names."""
        if not _PLACEHOLDER_TITLE.fullmatch(title := one_line(title or "")[:LONGEST_LABEL]):
            self.stated_title = title

    def offer_opening_line(self) -> None:
        """Of text without headings. People set a title apart by an empty line, or above a long paragraph."""
        if not self.title and (opening := _LINE_APART.match(self.text)):
            self.first_heading = one_line(opening[1])

    def add(self, block: str) -> None:
        if block := block.strip():
            if self.length + len(block) > LONGEST_TEXT:
                raise TooLarge(f"It has more text than the limit of {LONGEST_TEXT:,} characters.")
            self.parts.append(block)
            self.length += len(block) + 2

    def mark(self, start: int, label: str) -> None:
        if self.places and self.places[-1][0] == start:
            return  # a page or an attachment says more than the heading that opens it
        if len(self.places) >= MOST_PLACES:
            raise TooLarge(f"It has more pages or headings than the limit of {MOST_PLACES:,}.")
        self.places.append((start, one_line(label)[:LONGEST_LABEL]))

    def heading(self, level: int, words: str) -> None:
        if words := one_line(words):
            self.first_heading = self.first_heading or words[:LONGEST_LABEL]
            self.mark(self.length, words)
            self.add(f"{'#' * min(level, 6)} {words}")

    def section(self, label: str, text: str) -> None:
        """A page, slide or sheet. An empty one leaves no trace."""
        if text.strip():
            self.mark(self.length, label)
            self.add(text)

    def note_columns(self, rows: Sequence[Sequence[str]]) -> None:
        """The header is the first row as wide as most, since a title or a note may stand above it."""
        if top := rows[:ROWS_NEAR_HEADER]:
            usual = max(multimode(map(len, top)))
            self.columns.append([name.casefold() for name in next(row for row in top if len(row) >= usual)])


def tidy(rows: Iterable[Iterable[str]]) -> list[list[str]]:
    """Without empty rows, empty columns and the empty cells that end a row. Each cell is on one line."""
    kept, used = [], set[int]()
    for row in rows:
        cells = [cell and one_line(cell) for cell in row]
        if filled := [column for column, cell in enumerate(cells) if cell]:
            kept.append(cells[: filled[-1] + 1])
            used.update(filled)
    if len(used) > max(used, default=0):
        return kept
    return [[cell for column, cell in enumerate(row) if column in used] for row in kept]


def as_table(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(map(as_row, rows))


def listing(noun: str, numbers: Sequence[int]) -> str:
    """Such as "pages 2, 5"."""
    more = len(numbers) - MOST_GAPS
    shown = ", ".join(map(str, numbers[:MOST_GAPS])) + (f" and {more} more" if more > 0 else "")
    return f"{noun}{'s' * (len(numbers) > 1)} {shown}"
