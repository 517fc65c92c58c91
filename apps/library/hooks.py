from typing import Any

from apps.connectors.kinds import KINDS
from apps.core.actor import Actor
from apps.ledger import changes
from apps.ledger.recording import PHRASES
from apps.library import kind
from apps.library.models import Original
from apps.sources import panels
from apps.sources.models import Source, SourceVersion

PHRASES |= {
    "library.uploaded": "uploaded {name}",
    "library.note_written": "wrote the note {name}",
    "library.note_opened": "opened the stale note {name} to edit it",
    "library.downloaded": "downloaded {name}",
}

KINDS[kind.KIND.name] = kind.KIND
changes.guards.append(kind.check_contributors)


def _offer_download(actor: Actor, source: Source, version: SourceVersion | None) -> dict[str, Any] | None:
    if source.connector.type != kind.KIND.name or source.removed_at:
        return None
    originals = Original.objects.visible_to(actor).filter(version=version, holds_credential=False)
    return {} if originals.exists() else None


panels.on_citation.append(panels.Panel("library/_download.html", _offer_download, is_buttons=True))
