"""XLSX: the values that were last calculated, never the formulas."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from io import BytesIO
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from apps.adapters.formats import office
from apps.adapters.formats.draft import Draft, as_table, tidy
from apps.core.errors import TooLarge

MOST_CELLS = 20_000_000

_COMMENTS = re.compile(r"xl/comments[^.]*\.xml")
_DRAWING = re.compile(r"xl/drawings/[^/]*\.xml")


def read(content: bytes, encoding: str) -> Draft:
    draft = office.begin(content, "xl")
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    for about in workbook.sheets_metadata:
        if about.visible != SheetVisibleEnum.Visible:
            draft.gaps.append(f"Left out as hidden: the sheet {about.name}.")
        elif about.typ == SheetTypeEnum.WorkSheet and (rows := _rows(workbook, about.name)):
            draft.note_columns(rows)
            draft.section(f"sheet {about.name}", f"# {about.name}\n\n{as_table(rows)}")
    remarks = "\n".join(filter(None, _remarks(content)))
    if remarks and draft.gaps:
        draft.gaps.append("Comments and text boxes were left out too, since they may belong to a hidden sheet.")
    else:
        draft.section("comments and text boxes", remarks)
    return draft


def _rows(workbook: CalamineWorkbook, name: str) -> list[list[str]]:
    too_wide = TooLarge(f"The sheet {name} spans more cells, empty ones included, than the limit of {MOST_CELLS:,}.")
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        raise (too_wide if "Cell limit exceeded" in str(error) else error) from None
    if sheet.height * sheet.width > MOST_CELLS:
        raise too_wide
    rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
    return tidy(map(_shown, row) for row in rows if row.count("") < len(row))


def _shown(value: object) -> str:
    match value:
        case str():
            return value
        case CellError():
            return value.value
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"  # Excel's own precision, which hides binary noise
        case datetime() if value.time() == time.min:
            return str(value.date())
    return str(value)


def _remarks(content: bytes) -> Iterator[str]:
    with ZipFile(BytesIO(content)) as archive:
        for name in archive.namelist():
            if _COMMENTS.fullmatch(name):
                for comment in office.parse(archive.read(name)).iter("{*}comment"):
                    yield f"{comment.get('ref')}: {''.join(comment.itertext('{*}t'))}"
            elif _DRAWING.fullmatch(name):
                yield from office.drawn_lines(office.parse(archive.read(name)))
