"""Small files of each format, and the public ones."""

import json
import os
import zipfile
from io import BytesIO
from pathlib import Path

import docx
import pytest
import xlsxwriter
from PIL import Image, ImageDraw, ImageFont

from apps.adapters import formats
from apps.core.errors import CortexError

PUBLIC = Path(os.environ.get("CORTEX_TEST_DATA", "absent"), "documents").resolve()
EXPECTED = json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.is_dir() else {}
needs_public_files = pytest.mark.skipif(not EXPECTED, reason="CORTEX_TEST_DATA does not name a folder with documents/.")


def reason(name, content, error=CortexError):
    with pytest.raises(error) as caught:
        formats.extract(name, content)
    return caught.value.detail


def openings(document):
    """The first line at each place."""
    return [(label, document.text[start:].partition("\n")[0]) for start, label in document.places]


def saved(document):
    document.save(buffer := BytesIO())
    return buffer.getvalue()


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def workbook(fill):
    with xlsxwriter.Workbook(buffer := BytesIO(), {"in_memory": True}) as book:
        fill(book)
    return buffer.getvalue()


def with_parts(archive, parts):
    """A copy of a ZIP archive with these parts added or replaced."""
    with (
        zipfile.ZipFile(BytesIO(archive)) as old,
        zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name, content in ({name: old.read(name) for name in old.namelist()} | parts).items():
            new.writestr(name, content)
    return buffer.getvalue()


def scan(words):
    """The drawing commands of a page that is one picture of these words."""
    picture = Image.new("L", (600, 200), 255)
    ImageDraw.Draw(picture).text((20, 70), words, font=ImageFont.load_default(40))
    return f"q 300 0 0 100 0 0 cm BI /W 600 /H 200 /CS /G /BPC 8 /F /AHx ID {picture.tobytes().hex()}> EI Q "


def typed(words, size=10, height=50):
    return f"BT /F {size} Tf 10 {height} Td ({words}) Tj ET "


def pdf(*pages, title="", field=None):
    """From each page's drawing commands. `field` is the value of a form's field on the first page."""
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    widget = 4 + 2 * len(pages)
    form = f"/AcroForm << /Fields [{widget} 0 R] /DR << {font} >> >>" if field else ""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [f"<< /Type /Catalog /Pages 2 0 R {form} >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    objects.append(f"<< /Title ({title}) >>")
    for commands in pages:
        page = f"/Type /Page /Parent 2 0 R /MediaBox [0 0 300 100] /Resources << {font} >>"
        notes = f"/Annots [{widget} 0 R]" if field and len(objects) == 3 else ""
        objects.append(f"<< {page} {notes} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(commands)} >>\nstream\n{commands}\nendstream")
    objects.append(f"<< /Subtype /Widget /FT /Tx /T (a) /V ({field}) /F 4 /Rect [10 5 200 25] /DA (/F 10 Tf 0 g) >>")
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R /Info 3 0 R >>\n%%EOF".encode()
