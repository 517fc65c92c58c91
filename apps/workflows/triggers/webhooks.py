"""Takes in a request that is signed as Standard Webhooks describes."""

import hashlib
import hmac
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import transaction

from apps.core import jsontext
from apps.core.errors import Conflict, CortexError, Denied, Invalid, RateLimited, Unauthenticated
from apps.notices import signing
from apps.workflows.triggers import firing
from apps.workflows.triggers.models import Firing, Trigger

TOLERANCE_SECONDS = 300
REFUSED = (
    "There is no such hook, or the request is not signed for it. Send webhook-id, webhook-timestamp (within "
    f"{TOLERANCE_SECONDS // 60} minutes of now) and webhook-signature, as Standard Webhooks describes."
)

_NOBODYS_KEY = os.urandom(32)


def receive(hook: str, headers: Mapping[str, str], body: bytes) -> UUID:
    trigger = _signed_for(hook, headers, body)
    noted = _note(trigger, headers["webhook-id"], jsontext.parse_request(body))
    try:
        return noted.run_id or firing.fire(noted)
    except (Invalid, RateLimited, Conflict):
        raise
    except CortexError:  # the reason is about Cortex's people and policy, which are not the sender's to know
        raise Denied("The trigger could not start its run. Its history in Cortex says why.") from None


def _signed_for(hook: str, headers: Mapping[str, str], body: bytes) -> Trigger:
    trigger = None
    with suppress(ValueError):
        trigger = Trigger.objects.select_related("secret").filter(pk=UUID(hook), type=Trigger.Type.WEBHOOK).first()
    message_id, timestamp, given = (headers.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    if not re.fullmatch(r"[!-~]{1,255}", message_id) or not re.fullmatch(r"[0-9]{1,12}", timestamp):
        raise Unauthenticated(REFUSED)
    key = trigger.signing_key if trigger else None
    expected = signing.signature(key or _NOBODYS_KEY, message_id, timestamp, body).encode()
    is_signed = any(hmac.compare_digest(expected, one.encode()) for one in given.split())
    if not (trigger and is_signed and abs(time.time() - int(timestamp)) <= TOLERANCE_SECONDS):
        raise Unauthenticated(REFUSED)
    return trigger


@transaction.atomic
def _note(signed_for: Trigger, message_id: str, payload: Any) -> Firing:
    """A message that failed may be sent again. One that is under way keeps its first payload."""
    trigger = Trigger.objects.select_for_update(no_key=True).filter(pk=signed_for.pk, enabled=True).first()
    if trigger is None:
        raise Denied("The trigger is switched off.")
    key = hashlib.sha256(message_id.encode()).hexdigest()
    first = trigger.firings.filter(key=key).first()
    if first and first.status != Firing.Status.FAILED:
        return first
    if not firing.room(trigger):
        raise RateLimited(f"This hook takes {trigger.hourly_limit:,} messages in an hour.", retry_after=60)
    if first:  # it stays in the history, and goes on counting toward the rate
        trigger.firings.filter(pk=first.pk).update(key=f"{key}:{first.pk}")
    noted = Firing.of(trigger, key, details={"id": message_id, "payload": payload})
    firing.admit(noted)
    return noted
