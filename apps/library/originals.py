"""Gives a document's own bytes to someone whom the gate lets read all of it."""

import posixpath
from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from apps.core.actor import Actor
from apps.core.errors import Denied, NotFound, StaleEvidence
from apps.gate import calling
from apps.ledger.recording import Entry
from apps.library.models import Original
from apps.sources import masking
from apps.sources.models import Source


def fetch(actor: Actor, version_id: UUID, *, even_if_stale: bool = False) -> tuple[Source, bytes]:
    originals = Original.objects.visible_to(actor)
    found = originals.filter(pk=version_id).values_list("version__source", "holds_credential").first()
    if found is None:
        raise NotFound("There is no such file, or you may not read it.")
    source = Source.objects.get(pk=found[0])
    if found[1]:
        raise Denied("A credential in this file is masked in its text, so the file itself is not given out.")
    if masking.fields_for(actor, source.connector_id):
        raise Denied("Parts of this library are masked for you, and a file cannot be masked. Read its text instead.")
    # As a read of its text, so that grants, freshness and ceilings count.
    try:
        calling.read(actor, "source_read", {"version_id": str(version_id), "length": 1})
    except StaleEvidence:
        if not even_if_stale:
            raise
        Entry(actor, "library.note_opened", {"name": source.external_id}, source.pk, source.connector_id).record()
    return source, b"".join(originals.filter(pk=version_id).values_list("content", flat=True))


def download(actor: Actor, version_id: UUID) -> HttpResponse:
    """Always as an attachment of no type, since an uploaded page would run with Cortex's origin."""
    source, content = fetch(actor, version_id)
    details = {"name": source.external_id, "bytes": len(content)}
    Entry(actor, "library.downloaded", details, source.pk, source.connector_id, source_versions=[version_id]).record()
    headers = {
        "Content-Disposition": content_disposition_header(True, posixpath.basename(source.external_id)),
        "Content-Security-Policy": "sandbox",
        "Cache-Control": "no-store",
    }
    return HttpResponse(content, "application/octet-stream", headers=headers)
