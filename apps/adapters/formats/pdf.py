"""PDF."""

from contextlib import closing
from statistics import median

import pypdfium2 as pdfium
from pypdfium2 import raw

from apps.adapters.formats import ocr
from apps.adapters.formats.draft import LONGEST_LABEL, Draft, listing, one_line
from apps.core.errors import Invalid

LONGEST_STAMP = 80
"""A scan may carry this much real text, such as a page number or the scanner's name."""
MOST_RECOGNISED_PAGES = 100
DOTS_PER_POINT, LONGEST_SIDE = 200 / 72, 2000
_CLEANED = str.maketrans({"\r": None, "\ufffe": None, "\x02": None})  # PDFium marks a word that a line's end broke


def read(content: bytes, encoding: str) -> Draft:
    draft, recognised, unread = Draft(), list[int](), list[int]()
    with closing(_open(content)) as document:
        draft.offer_title(document.get_metadata_value("Title"))
        for number in range(1, len(document) + 1):
            with closing(_page(document, number - 1)) as page:
                layer = page.get_textpage()
                text = layer.get_text_range().translate(_CLEANED).strip()
                if number == 1:
                    draft.first_heading = _large_opening(layer)
                if _is_scan(page, text):
                    may_try = ocr.is_installed() and len(recognised) + len(unread) < MOST_RECOGNISED_PAGES
                    seen = _recognise(page) if may_try else ""
                    (recognised if seen else unread).append(number)
                    text = seen or text
            draft.section(f"page {number}", text)
        if document.count_attachments():
            draft.gaps.append("The files attached to it were left out.")
    if unread and not draft.parts:
        remedy = "OCR found no words in it." if ocr.is_installed() else f"To read it, install {ocr.EXTRA}."
        raise Invalid(f"It is scanned: page images only, with no text layer. {remedy}")
    if recognised:
        draft.gaps.append(f"The text of {listing('page', recognised)} was recognised by OCR, and may have mistakes.")
    if unread:
        draft.gaps.append(f"Left out as only images: {listing('page', unread)}.")
    return draft


def _open(content: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code in {raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY}:
            raise Invalid("It is encrypted: it needs a password to open.") from None
        raise
    document.init_forms()
    return document


def _page(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    if document.formenv:  # what was typed into a form is text only once it is drawn onto the page
        with closing(document[index]) as page:
            page.flatten()
    return document[index]


def _large_opening(layer: pdfium.PdfTextPage) -> str:
    """The first line, if it is set larger than most of the page."""
    line = layer.get_text_range().partition("\r")[0]
    if not line.strip() or len(line) > LONGEST_LABEL:
        return ""
    boxes = [layer.get_charbox(index, loose=True) for index in range(min(layer.count_chars(), 1000))]
    heights = [top - bottom for _, bottom, _, top in boxes]
    return one_line(line.translate(_CLEANED)) if median(heights[: len(line)]) > 1.4 * median(heights) else ""


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    if len(text) > LONGEST_STAMP:
        return False
    if not text:
        return next(page.get_objects(), None) is not None
    width, height = page.get_size()
    boxes = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    return sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > width * height / 2


def _recognise(page: pdfium.PdfPage) -> str:
    return ocr.recognise(page.render(scale=min(DOTS_PER_POINT, LONGEST_SIDE / max(page.get_size()))).to_numpy())
