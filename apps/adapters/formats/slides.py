"""PPTX."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import pptx
from pptx.shapes.group import GroupShape

from apps.adapters.formats import office
from apps.adapters.formats.draft import Draft, as_table, listing, one_line, tidy


def read(content: bytes, encoding: str) -> Draft:
    draft = office.begin(content, "ppt")
    presentation = pptx.Presentation(BytesIO(content))
    hidden, pictures = [], []
    for number, slide in enumerate(presentation.slides, 1):
        if slide.element.get("show") in {"0", "false"}:
            hidden.append(number)
            continue
        title = slide.shapes.title
        heading = one_line(title.text) if title is not None and title.has_text_frame else ""
        draft.first_heading = draft.first_heading or heading
        others = [shape for shape in slide.shapes if not heading or shape != title]
        blocks = [heading and f"# {heading}", *_blocks(others), *office.illustrations(slide.part), _notes(slide)]
        if text := "\n\n".join(filter(None, map(str.strip, blocks))):
            draft.section(f"slide {number}", text.replace("\v", "\n"))
        elif slide.element.find(".//{*}pic") is not None:
            pictures.append(number)
    if hidden:
        draft.gaps.append(f"Left out as hidden: {listing('slide', hidden)}.")
    if pictures:
        draft.gaps.append(f"Left out as only images: {listing('slide', pictures)}.")
    return draft


def _blocks(shapes: Any) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if shape.element.xpath("./*/p:cNvPr[@hidden='1' or @hidden='true']"):
            continue
        if isinstance(shape, GroupShape):
            yield from _blocks(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield as_table(tidy([cell.text for cell in row.cells] for row in shape.table.rows))


def _notes(slide: Any) -> str:
    frame = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    return f"Notes: {frame.text}" if frame is not None and frame.text.strip() else ""
