"""The formats, and which module reads each."""

from dataclasses import dataclass
from importlib import import_module
from posixpath import splitext

from apps.adapters.formats.draft import Draft
from apps.core.errors import CortexError, Invalid, TooLarge

PDF, ZIP, OLE = b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
SIGNATURES = {
    PDF: "a PDF",
    ZIP: "a ZIP archive or an Office file",
    OLE: "an Office file of the old binary kind",
    b"{\\rtf": "an RTF document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"\x1f\x8b\x08": "a gzip archive",
}
_ANY_SIGNATURE = tuple(SIGNATURES)
_ENCRYPTED_OFFICE_STREAM = "EncryptedPackage".encode("utf-16-le")


@dataclass(frozen=True)
class Format:
    document_type: str
    module: str
    """It has `read(content, encoding) -> Draft`."""
    noun: str
    signature: bytes = b""
    is_isolated: bool = True


FORMATS = {
    suffix: form
    for suffixes, form in {
        ".md .markdown": Format("markdown", "markdown", "Markdown", is_isolated=False),
        ".txt .text": Format("text", "plain", "text", is_isolated=False),
        ".pdf": Format("pdf", "pdf", "a PDF", PDF),
        ".docx": Format("docx", "word", "a Word document", ZIP),
        ".pptx": Format("pptx", "slides", "a PowerPoint presentation", ZIP),
        ".xlsx .xlsm": Format("xlsx", "sheets", "an Excel workbook", ZIP),
        ".csv .tsv": Format("csv", "delimited", "a table in text"),
        ".html .htm": Format("html", "webpage", "a web page"),
        ".eml": Format("email", "mail", "an email"),
    }.items()
    for suffix in suffixes.split()
}


def format_of(name: str) -> Format | None:
    return FORMATS.get(splitext(name)[1].lower())


def identify(name: str, content: bytes) -> Format:
    """The format that the name gives, unless the first bytes belie it."""
    if (form := format_of(name)) is None:
        raise Invalid(f"Cortex does not read files of this type. It reads {', '.join(FORMATS)}.")
    if not content:
        raise Invalid("It is empty.")
    if content.startswith(OLE) and _ENCRYPTED_OFFICE_STREAM in content:
        raise Invalid("It is encrypted: it needs a password to open.")
    if content.startswith(_ANY_SIGNATURE) and not content.startswith(form.signature or ()):
        actual = next(noun for signature, noun in SIGNATURES.items() if content.startswith(signature))
        raise Invalid(f"Its name says that it is {form.noun}, but it is {actual}.")
    if form.signature not in content[:1024]:
        raise Invalid(f"Its name says that it is {form.noun}, but it does not begin as one.")
    return form


def read(name: str, content: bytes, encoding: str) -> Draft:
    """In this process."""
    form = identify(name, content)
    reader = import_module(f"{__package__}.{form.module}")
    try:
        draft: Draft = reader.read(content, encoding)
    except RecursionError:
        raise TooLarge("Its parts are nested too deeply.") from None
    except MemoryError:
        raise TooLarge("It needs too much memory to read.") from None
    except Exception as error:  # parsers fail on bad bytes in ways that none of them lists
        if isinstance(error, CortexError) or not form.is_isolated:
            raise
        raise Invalid(f"It is damaged: it cannot be read as {form.noun}.") from error
    if not draft.parts:
        raise Invalid(f"It is empty: it has no text. {draft.gaps_in_words}".strip())
    return draft
