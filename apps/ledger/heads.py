"""Each workspace's latest seal, kept in a file so that removing it from the database shows."""

import json
import os
from datetime import datetime
from uuid import UUID

from django.conf import settings

from apps.ledger import proofs
from apps.ledger.models import Seal


def read(workspace_id: UUID) -> Seal | None:
    path = settings.CORTEX_SEALS / f"{workspace_id}.json"
    if not path.exists():
        return None
    fields = json.loads(path.read_text())
    return Seal(**{**fields, "workspace_id": workspace_id, "at": datetime.fromisoformat(fields["at"])})


def write(seal: Seal) -> None:
    draft = settings.CORTEX_SEALS / f"{seal.workspace_id}.draft"
    with draft.open("w") as file:
        json.dump({**proofs.seal_fields(seal), "signature": seal.signature}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(draft.with_suffix(".json"))


def workspaces() -> set[UUID]:
    return {UUID(path.stem) for path in settings.CORTEX_SEALS.glob("*.json")}
