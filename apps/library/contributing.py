"""Adds, replaces and removes a library's documents. Their text is searchable at once, and a sync adds the vectors."""

import html
import unicodedata
from dataclasses import dataclass, replace
from urllib.parse import quote
from uuid import UUID

from django.db import transaction
from django.utils.text import slugify

from apps.adapters import formats, scheduling
from apps.adapters.files import entries
from apps.connectors.kinds import Document, Listed
from apps.connectors.models import Connector
from apps.core.actor import MANAGERS, Actor
from apps.core.errors import Conflict, Denied, Invalid
from apps.core.text import storable
from apps.ledger import changes
from apps.ledger.recording import Entry
from apps.ledger.redaction import redact
from apps.library import libraries
from apps.library.models import Original
from apps.sources import masking, publishing
from apps.sources.models import Source
from apps.sources.publishing import Reading

NOTE = "note"
LONGEST_PATH = 400
LONGEST_NOTE = 200_000


@dataclass(frozen=True)
class Stored:
    path: str
    outcome: str
    """`added`, `replaced` or `unchanged`."""
    source_id: UUID
    version_id: UUID
    version: int


def upload(
    actor: Actor, library: Connector, path: str, content: bytes, *, may_replace: bool, version: int | None = None
) -> Stored:
    """With `version`, it replaces only that one."""
    libraries.check_contributor(actor, library)
    path = _checked(path)
    if not formats.is_supported(path):
        raise Invalid(entries.unsupported(path).reason)
    document = formats.extract(path, content)
    holds_credential = _holds_credential(document, content)
    with transaction.atomic():
        present = _claim(actor, library, path)
        if present and not (may_replace or version):
            raise Conflict(f"{path} is there already. Replace it, or choose another name.")
        if version:
            _check_version(path, present, version)
        return _store(actor, library, path, document, content, holds_credential)


def write_note(
    actor: Actor, library: Connector, title: str, text: str, path: str = "", version: int | None = None
) -> Stored:
    """A note that exists is changed only from the `version` that its writer saw."""
    libraries.check_contributor(actor, library)
    path = _checked(path or slugify(redact(title), allow_unicode=True)[:100] or NOTE)
    path = path if path.lower().endswith(".md") else f"{path}.md"
    content = redact(storable(text)).encode()  # a note has no original to keep a credential in
    document = replace(formats.extract(path, content), title=" ".join(title.split()), document_type=NOTE)
    with transaction.atomic():
        present = _claim(actor, library, path)
        if present and not version:
            raise Conflict(f"{path} is there already. Edit it from its present version, or choose another name.")
        if version:
            _check_version(path, present, version)
        return _store(actor, library, path, document, content)


@transaction.atomic
def remove(actor: Actor, library: Connector, path: str) -> None:
    """Its versions stay as evidence, for as long as its retention says."""
    publishing.take_turn(library.pk)
    source = libraries.document(actor, library, path)
    libraries.check_contributor(actor, library)
    if not (changes.rights_of(actor).has_role(MANAGERS) or libraries.may_read(actor, source)):
        raise Denied("You may not read it, so you may not remove it.")
    publishing.withdraw(library, [path], actor)


def _checked(path: str) -> str:
    path = unicodedata.normalize("NFC", path).strip()  # macOS spells accents another way
    if len(path) > LONGEST_PATH:
        raise Invalid(f"Its name is longer than {LONGEST_PATH} characters.")
    if any(unicodedata.category(sign) in ("Cc", "Cs") or sign in "\\\u202d\u202e" for sign in path):
        raise Invalid("Its name must not hold a backslash or a control character.")
    if {"", ".", ".."} & set(path.split("/")):
        raise Invalid("Its name must be like report.pdf or 2027/report.pdf.")
    return path


def _claim(actor: Actor, library: Connector, path: str) -> Source | None:
    """The document that is there now. A removed one keeps its name, since its terms and versions go with that."""
    publishing.take_turn(library.pk)
    source = library.sources.filter(external_id=path, current__isnull=False).first()
    if source and not libraries.may_replace(actor, source):
        raise Conflict(f"The name {path} is taken by a document that you may not read. Choose another.")
    if source and masking.fields_for(actor, library.pk):
        raise Denied(f"Parts of {library} are masked for you, so you may not replace its documents.")
    return source if source and not source.removed_at else None


def _check_version(path: str, present: Source | None, seen: int) -> None:
    if not (present and present.current and present.current.number == seen):
        raise Conflict(f"{path} was changed or removed after version {seen}. Load it again and redo your change.")


def _holds_credential(document: Document, content: bytes) -> bool:
    """Extraction leaves out comments, scripts and headers, which a download has."""
    # A credential is ASCII, so this shows one in any encoding, UTF-16 included.
    original = html.unescape(content.replace(b"\0", b"").decode("latin-1"))
    return any(redact(text) != text for text in (document.text, document.title, original))


def _store(
    actor: Actor, library: Connector, path: str, document: Document, content: bytes, holds_credential: bool = False
) -> Stored:
    document = replace(document, uri=f"cortex:{library.name}/{quote(path)}", read_as=actor.owner.name)
    present = library.sources.filter(external_id=path).values("current")
    is_changed = not Original.objects.filter(version__in=present, content=content).exists()
    reading = Reading(Listed(path, ""), document, is_changed=is_changed)
    published = publishing.publish(library, [reading], actor=actor)
    [source] = published.sources
    version = source.current
    assert version is not None
    if published.added or published.updated:
        Original.objects.create(
            workspace_id=library.workspace_id, version=version, content=content, holds_credential=holds_credential
        )
    details = {"name": path, "version": version.number, "bytes": len(content)}
    event = "library.note_written" if document.document_type == NOTE else "library.uploaded"
    Entry(actor, event, details, source.pk, library.pk).record()
    scheduling.follow_new_text(library)
    outcome = "added" if published.added else "replaced" if published.updated else "unchanged"
    return Stored(path, outcome, source.pk, version.pk, version.number)
