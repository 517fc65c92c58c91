"""Writing events. One statement appends an event, and can check the policy counter as it does."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.utils import timezone
from uuid_utils import uuid7

from apps.core import jsontext, sql
from apps.core.actor import Actor
from apps.ledger import proofs, tracing
from apps.ledger.redaction import redact

_APPEND = """
    INSERT INTO ledger_event
    SELECT event.* FROM json_populate_record(NULL::ledger_event, %(event)s::json) event
    WHERE %(version)s::bigint IS NULL
       OR %(version)s::bigint = (SELECT value FROM core_policycounter WHERE workspace_id = event.workspace_id)
    RETURNING 1
"""

PHRASES: dict[str, str] = {}
"""By type of event: what its principal did, for people to read. `{tool}` and `{name}` are filled in."""


class PolicyChanged(Exception):
    """The decision was made on a policy that has since changed. Nothing was recorded; decide again."""


@dataclass(slots=True)
class Entry:
    """An event about to be written."""

    actor: Actor
    type: str
    payload: dict[str, Any] = field(default_factory=dict)
    subject_id: UUID | None = None
    connector_id: UUID | None = None
    call_id: UUID | None = None
    tool: str | None = None
    acted_as: str | None = None
    source_versions: Collection[UUID] = ()
    sensitivity: int | None = None

    def record(self, *, if_policy_unchanged: bool = False) -> None:
        """Appends it in the current transaction, so that it commits with the change that it describes."""
        if not sql.query(_APPEND, self._parameters(if_policy_unchanged)):
            raise PolicyChanged

    async def arecord(self, *, if_policy_unchanged: bool = False) -> None:
        """Returns once the event is durable."""
        if not await sql.aquery(_APPEND, self._parameters(if_policy_unchanged)):
            raise PolicyChanged

    def _parameters(self, guarded: bool) -> dict[str, Any]:
        actor, span = self.actor, tracing.current()
        payload, salt = jsontext.dumps(redact(self.payload)), os.urandom(16).hex()
        covered = proofs.plain(
            {
                "id": str(uuid7()),
                "workspace_id": actor.workspace_id,
                "at": timezone.now(),
                "type": self.type,
                "via": actor.via.value,
                "principal_id": actor.principal.id,
                "acted_for_id": actor.acting_for.id if actor.acting_for else None,
                "token_id": actor.token_id,
                "acted_as": self.acted_as,
                "trace_id": span.trace_id,
                "span_id": span.id,
                "parent_span_id": span.parent_id,
                "subject_id": self.subject_id,
                "connector_id": self.connector_id,
                "call_id": self.call_id,
                "tool": self.tool,
                "source_versions": list(self.source_versions) or None,
                "sensitivity": self.sensitivity,
                "payload_hash": proofs.payload_hash(salt, payload),
            }
        )
        event = {**covered, "payload": payload, "salt": salt, "stamp": proofs.stamp(proofs.leaf(covered))}
        return {"event": jsontext.dumps(event), "version": actor.policy_version if guarded else None}
