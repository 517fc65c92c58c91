"""Ties a database to the keys that wrote it. Events stamped with other keys would break its ledger for good."""

import hmac

from django.conf import settings

from apps.core.errors import Conflict
from apps.ledger.models import KeyMark


def check_keys() -> None:
    keys = settings.CORTEX_STAMP_KEY + settings.CORTEX_SEAL_KEY + settings.CORTEX_SECRETS_KEY
    ours = hmac.digest(keys, b"key mark", "sha256").hex()
    mark, _ = KeyMark.objects.get_or_create(pk=1, defaults={"fingerprint": ours})
    if mark.fingerprint != ours:
        raise Conflict(
            f"This database belongs with other keys than those in {settings.CORTEX_HOME}. "
            "Set CORTEX_HOME to the home that created it, or restore that home's keys folder."
        )
