"""EML: the headers that people see, the body, and the attachments that Cortex can read."""

import codecs
import email
import email.policy
from email.message import EmailMessage
from typing import Any

from apps.adapters.formats import catalog, webpage
from apps.adapters.formats.decoding import decode
from apps.adapters.formats.draft import Draft, one_line
from apps.core.errors import CortexError, Invalid

HEADERS = ("From", "To", "Cc", "Date", "Subject")
ENCRYPTED = {"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}
SIGNATURES = {"application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature"}


def read(content: bytes, encoding: str) -> Draft:
    message = email.message_from_bytes(content.removeprefix(codecs.BOM_UTF8).lstrip(), policy=email.policy.default)
    if not any(name in message for name in (*HEADERS, "Content-Type")):
        raise Invalid("Its name says that it is an email, but it does not begin with an email's headers.")
    return _message(message, encoding)


def _message(message: EmailMessage, encoding: str) -> Draft:
    headers = {name: _header(message, name, encoding) for name in HEADERS}
    draft = Draft(stated_title=headers["Subject"])
    draft.add("\n".join(f"{name}: {value}" for name, value in headers.items() if value))
    _add_part(draft, message, encoding)
    return draft


def _header(message: EmailMessage, name: str, encoding: str) -> str:
    """Read as free text, so that a malformed address or date is shown as it was sent."""
    raw = ", ".join(value for key, value in message.raw_items() if key.lower() == name.lower())
    text = decode(raw.encode("ascii", "surrogateescape"), encoding)
    return one_line(email.policy.default.header_factory("Subject", one_line(text)))


def _add_part(draft: Draft, part: Any, encoding: str) -> None:
    kind, name = part.get_content_type(), one_line(part.get_filename() or "")[:200]
    if kind in ENCRYPTED and part.get_param("smime-type") != "signed-data":
        raise Invalid("It is encrypted: it needs the recipient's key to open.")
    if kind == "multipart/alternative" and part.is_multipart():
        _add_alternative(draft, part, encoding)
    elif part.get_content_maintype() == "multipart" and part.is_multipart():
        for inner in part.iter_parts():
            _add_part(draft, inner, encoding)
    elif kind.startswith(("text/plain", "text/html", "multipart/")) and not name:
        content, declared = part.get_payload(decode=True), part.get_content_charset("")
        if kind == "text/html":
            _include(draft, webpage.read(content, encoding, declared))
        else:
            draft.add(decode(content, encoding, declared))
    elif kind not in SIGNATURES and not (kind.startswith("image/") and part["Content-ID"] and not part.is_attachment()):
        _add_attachment(draft, part, name or f"of type {kind}", encoding)


def _add_alternative(draft: Draft, part: Any, encoding: str) -> None:
    """The same words in several forms, of which the last is the one that mail programs show."""
    before = draft.length
    for form in reversed(list(part.iter_parts())):
        if draft.length == before and form.get_content_type() != "text/calendar":
            _add_part(draft, form, encoding)


def _add_attachment(draft: Draft, part: Any, name: str, encoding: str) -> None:
    try:
        if part.get_content_type() == "message/rfc822":
            attached = _message(part.get_payload(0), encoding)
            name = part.get_filename() or attached.title or "message"
        elif catalog.format_of(name):
            content = part.get_payload(decode=True) or b""
            if (declared := part.get_content_charset()) and not catalog.identify(name, content).signature:
                content = decode(content, encoding, declared).encode("utf-8-sig")
            attached = catalog.read(name, content, encoding)
        else:
            raise Invalid("Cortex does not read files of this type.")
    except CortexError as error:
        draft.gaps.append(f"The attachment {name} was left out. {error.detail}")
        return
    draft.section(f"attachment {name}", f"# Attachment: {name}")
    _include(draft, attached, f"attachment {name}, ")
    draft.gaps += [f"In the attachment {name}: {gap}" for gap in attached.gaps]


def _include(draft: Draft, inner: Draft, prefix: str = "") -> None:
    for start, label in inner.places:
        draft.mark(draft.length + start, prefix + label)
    draft.add(inner.text)
