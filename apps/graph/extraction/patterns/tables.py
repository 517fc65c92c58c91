"""Tables whose rows name things, and whose columns say who owns them, what they depend on, and so on."""

import re
from collections.abc import Iterator
from itertools import islice

from apps.adapters.formats.properties import meaning_of
from apps.graph.extraction.patterns import names, relations, subjects
from apps.graph.extraction.patterns.findings import LONGEST_NAME, Finding, Page
from apps.graph.extraction.patterns.relations import Statement

ROWS_ABOVE_HEADER = 5

_TABLE = re.compile(r"^(?:[ \t]*+\|.*+\n?)++", re.MULTILINE)
_ROW = re.compile(r"\|.*+")
_BAR = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[-:| \t]*+")
_FRONT_PAGE = re.compile(r"\]\(https?://[\w.-]++/?\)")
_TELLING = {*relations.RELATIONS, "due", "status", "aliases", "team", "vendor", "customer", "system"}


def findings(page: Page) -> Iterator[Finding]:
    for table in _TABLE.finditer(page.prose) if "|" in page.prose else ():
        rows = (row for row in _ROW.finditer(page.prose, *table.span()) if not _RULE.fullmatch(row[0]))
        for header in islice(rows, ROWS_ABOVE_HEADER):
            meanings = [meaning_of(cell) for cell in cells(header[0])]
            naming = [place for place, meaning in enumerate(meanings) if meaning in (*names.TYPES, "name")]
            if naming and any(meaning in _TELLING for place, meaning in enumerate(meanings) if place != naming[0]):
                implied = _implied_type(page, meanings[naming[0]], meanings, table.start())
                for row in rows:
                    yield from _of_row(page, row, meanings, naming[0], implied)


def cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(row.strip().removesuffix("|"))[1:]]


def _implied_type(page: Page, naming: str | None, meanings: list[str | None], start: int) -> str | None:
    """Of the rows, where no column gives it: from the column of names, the heading above, or the other columns."""
    heading = page.section_at(start)[1] or page.document.name
    if kind := names.type_named(naming or "") or names.type_named(heading.rpartition(" ")[2]):
        return kind
    if not relations.OF_SYSTEMS.isdisjoint(meanings):
        return "system"
    return "person" if "manager" in meanings else "task" if "assignee" in meanings else None


def _of_row(
    page: Page, row: re.Match[str], meanings: list[str | None], naming: int, implied: str | None
) -> Iterator[Finding]:
    values = cells(row[0])
    if len(values) <= naming or not (name := names.plain(values[naming])) or len(name) > LONGEST_NAME:
        return
    said = [
        Statement(meaning, value, *row.span())
        for place, (meaning, value) in enumerate(zip(meanings, values, strict=False))
        if meaning and value and place != naming
    ]
    kind = next((names.type_named(one.value) for one in said if one.meaning == "type"), None) or implied
    if not kind and _FRONT_PAGE.search(values[naming]):
        kind = "system"
    if kind:
        subject = names.thing(page.known, name, [kind])
    else:
        subject = subjects.of_heading(page, name) or subjects.section(page, name)
    held = relations.window(said)
    if found := [finding for one in said for finding in relations.findings(page, subject, one, held)]:
        yield Finding(page.document, "describes", subject, *row.span())
        yield from found
