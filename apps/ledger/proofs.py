"""The hashes and signatures of the ledger. Their formats are in docs/ledger.md and must never change."""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any
from uuid import UUID

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from apps.core.jsontext import canonical
from apps.ledger.models import Checkpoint, Event, Seal

UNCOVERED = {"payload", "salt", "stamp"}
COVERED = [field.attname for field in Event._meta.concrete_fields if field.name not in UNCOVERED]
SEAL_FIELDS = ["workspace_id", "number", "at", "first_position", "last_position", "root", "previous"]


def plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    """JSON values without the nulls, so that a column added later leaves old hashes as they were."""
    present = ((name, value) for name, value in fields.items() if value is not None)
    return {name: value if type(value) is str else _plain_value(value) for name, value in present}


def payload_hash(salt: str, payload: str) -> str:
    return hashlib.sha256(f"{salt}:{payload}".encode()).hexdigest()


def leaf(covered: Mapping[str, Any]) -> bytes:
    """The hash of an event's `COVERED` fields, given in `plain` form."""
    return hashlib.sha256(b"\x00" + canonical(covered)).digest()


def stamp(leaf_hash: bytes) -> str:
    return hmac.digest(settings.CORTEX_STAMP_KEY, leaf_hash, "sha256")[:16].hex()


def merkle_root(leaves: Sequence[bytes]) -> str:
    """The tree of RFC 6962: a node without a sibling moves up a level unchanged."""
    level = list(leaves)
    while len(level) > 1:
        paired = [hashlib.sha256(b"\x01" + level[i] + level[i + 1]).digest() for i in range(0, len(level) - 1, 2)]
        level = paired + level[len(paired) * 2 :]
    return level[0].hex() if level else ""


def seal_fields(seal: Seal) -> dict[str, Any]:
    return plain({name: getattr(seal, name) for name in SEAL_FIELDS})


def digest(signed: Seal | Checkpoint) -> str:
    if isinstance(signed, Seal):
        statement = {"seal": seal_fields(signed)}
    else:
        statement = {"checkpoint": {"workspace_id": str(signed.workspace_id), "last_position": signed.last_position}}
    return hashlib.sha256(canonical(statement)).hexdigest()


def sign(signed: Seal | Checkpoint) -> None:
    signed.signature = _key().sign(bytes.fromhex(digest(signed))).hex()


def is_genuine(signed: Seal | Checkpoint) -> bool:
    try:
        _key().public_key().verify(bytes.fromhex(signed.signature), bytes.fromhex(digest(signed)))
    except (InvalidSignature, ValueError):
        return False
    return True


def public_key() -> str:
    return _key().public_key().public_bytes_raw().hex()


@cache
def _key() -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(settings.CORTEX_SEAL_KEY)


def _plain_value(value: Any) -> Any:
    if isinstance(value, UUID):
        return _spelt(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    if isinstance(value, list):
        return [_plain_value(item) for item in value]
    return value


@lru_cache(maxsize=4096)
def _spelt(uuid: UUID) -> str:
    """Most ids recur from one event to the next."""
    return str(uuid)
