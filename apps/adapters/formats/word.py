"""DOCX. The XML is walked directly, since python-docx passes over text boxes, insertions and content controls."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import Any

import docx

from apps.adapters.formats import office
from apps.adapters.formats.draft import MOST_LINKS, Draft, as_table, tidy

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
PARAGRAPH, TABLE, ROW, CELL, RUN, TEXT_BOX = (f"{W}{name}" for name in ("p", "tbl", "tr", "tc", "r", "txbxContent"))
RELATION_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
TEXTS = {f"{W}t", "{http://schemas.openxmlformats.org/officeDocument/2006/math}t"}
CHARACTERS = {f"{W}tab": "\t", f"{W}ptab": "\t", f"{W}br": "\n", f"{W}cr": "\n", f"{W}noBreakHyphen": "-"}
UNSEEN = {
    *(f"{W}{name}" for name in ("del", "moveFrom", "pPr", "rPr", "sdtPr")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",  # a second copy, for older programs
}
MARGINS = {
    "footnotes": "footnotes",
    "endnotes": "endnotes",
    "comments": "comments",
    "header": "page header",
    "footer": "page footer",
}

_HEADING_STYLE = re.compile(r"title|heading (\d)", re.IGNORECASE)


def read(content: bytes, encoding: str) -> Draft:
    draft = office.begin(content, "word")
    document = docx.Document(BytesIO(content))
    levels = _heading_levels(document.styles.element)
    for block in _within(document.element.body, PARAGRAPH, TABLE):
        if level := block.tag == PARAGRAPH and levels.get(_value(block, f"{W}pPr/{W}pStyle")):
            draft.heading(level, _line(block))
            draft.add(_text_boxes(block))
        else:
            draft.add(_block(block))
    draft.section("charts and diagrams", "\n\n".join(office.illustrations(document.part)))
    for kind, label in MARGINS.items():
        draft.section(label, "\n\n".join(dict.fromkeys(map(_text, office.related(document.part, kind)))))
    if document.element.body.find(f".//{W}altChunk") is not None:
        draft.gaps.append("A document embedded in it was left out.")
    draft.links = list(islice(_links(document), MOST_LINKS))
    return draft


def _links(document: Any) -> Iterator[tuple[str, str]]:
    targets = {key: related.target_ref for key, related in document.part.rels.items() if related.is_external}
    for link in _within(document.element.body, f"{W}hyperlink") if targets else ():
        yield _line(link), targets.get(link.get(RELATION_ID), "")


def _heading_levels(styles: Any) -> dict[str | None, int]:
    levels: dict[str | None, int] = {}
    for style in styles.iterfind(f"{W}style"):
        if named := _HEADING_STYLE.fullmatch(_value(style, f"{W}name") or ""):
            levels[style.get(f"{W}styleId")] = int(named[1] or 1)
        elif (outline := int(_value(style, f"{W}pPr/{W}outlineLvl") or 9)) < 9:
            levels[style.get(f"{W}styleId")] = outline + 1
    return levels


def _value(element: Any, path: str) -> str | None:
    found = element.find(path)
    return None if found is None else found.get(f"{W}val", "true")


def _within(element: Any, *tags: str) -> Iterator[Any]:
    """The outermost elements with these tags that a reader sees."""
    for child in element:
        if child.tag in tags:
            yield child
        elif len(child) and child.tag not in UNSEEN and not _is_hidden(child):
            yield from _within(child, *tags)


def _is_hidden(element: Any) -> bool:
    return element.tag == RUN and _value(element, f"{W}rPr/{W}vanish") in {"true", "1", "on"}


def _text(container: Any) -> str:
    return "\n".join(filter(None, map(_block, _within(container, PARAGRAPH, TABLE))))


def _block(block: Any) -> str:
    if block.tag == TABLE:
        rows = tidy([text for cell in _within(row, CELL) for text in _spread(cell)] for row in _within(block, ROW))
        return as_table(rows)
    line = _line(block).strip()
    bullet = "- " if line and _value(block, f"{W}pPr/{W}numPr/{W}numId") not in {None, "0"} else ""
    return f"{bullet}{line}\n{_text_boxes(block)}".strip()


def _spread(cell: Any) -> list[str]:
    """A merged cell is followed by empty ones, so that the rest stay under their headings."""
    words = " ".join(map(_block, _within(cell, PARAGRAPH)))
    return [words] + [""] * (min(int(_value(cell, f"{W}tcPr/{W}gridSpan") or 1), 64) - 1)


def _line(paragraph: Any) -> str:
    pieces = _within(paragraph, TEXT_BOX, *TEXTS, *CHARACTERS)
    return "".join((piece.text or "") if piece.tag in TEXTS else CHARACTERS.get(piece.tag, "") for piece in pieces)


def _text_boxes(paragraph: Any) -> str:
    if next(paragraph.iter(TEXT_BOX), None) is None:
        return ""
    return "\n".join(map(_text, _within(paragraph, TEXT_BOX)))
