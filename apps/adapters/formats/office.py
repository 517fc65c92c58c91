"""What Word, PowerPoint and Excel files share: each is a ZIP archive of XML parts."""

from io import BytesIO
from typing import Any
from zipfile import ZipFile, ZipInfo

from lxml import etree

from apps.adapters.formats.draft import Draft
from apps.core.errors import Invalid, TooLarge

LARGEST_UNPACKED = 500 * 1024 * 1024
MOST_PARTS = 20_000
PROPERTIES = "docProps/core.xml"
NOUNS = {"word": "a Word document", "ppt": "a PowerPoint presentation", "xl": "an Excel workbook"}
DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"


def begin(content: bytes, folder: str) -> Draft:
    """A draft with the file's title, if the archive is safe to unpack and is of the kind that has this folder."""
    draft = Draft()
    with ZipFile(BytesIO(content)) as archive:
        _check(archive.infolist(), folder)
        if PROPERTIES in archive.namelist():
            draft.offer_title(parse(archive.read(PROPERTIES)).findtext("{*}title"))
    return draft


def _check(parts: list[ZipInfo], folder: str) -> None:
    if len(parts) > MOST_PARTS:
        raise TooLarge(f"It has more parts than the limit of {MOST_PARTS:,}.")
    if sum(part.file_size for part in parts) > LARGEST_UNPACKED:
        raise TooLarge(f"Unpacked, it is larger than the limit of {LARGEST_UNPACKED // 1024 // 1024} MB.")
    if any(part.flag_bits & 1 for part in parts):
        raise Invalid("It is encrypted: it needs a password to open.")
    folders = {part.filename.replace("\\", "/").partition("/")[0] for part in parts}
    if folder not in folders:
        actual = next((noun for other, noun in NOUNS.items() if other in folders), "another kind of ZIP archive")
        raise Invalid(f"Its name says that it is {NOUNS[folder]}, but it is {actual}.")


def parse(blob: bytes) -> Any:
    return etree.fromstring(blob, etree.XMLParser(resolve_entities=False))


def related(part: Any, kind: str) -> list[Any]:
    """The parsed parts of one kind, such as footnotes, that this part refers to."""
    links = [link for link in part.rels.values() if not link.is_external and link.reltype.endswith(f"/{kind}")]
    return [parse(link.target_part.blob) for link in links]


def drawn_lines(drawing: Any) -> list[str]:
    return ["".join(line.itertext(f"{DRAWING}t")) for line in drawing.iter(f"{DRAWING}p")]


def illustrations(part: Any) -> list[str]:
    """The words of its diagrams, and the titles and labels of its charts."""
    found = []
    for drawing in related(part, "diagramData") + related(part, "chart"):
        lines = drawn_lines(drawing)
        lines += ["".join(label.itertext(f"{CHART}v")) for label in drawing.iterfind(f".//{CHART}strCache/{CHART}pt")]
        found.append("\n".join(filter(None, dict.fromkeys(lines))))
    return found
