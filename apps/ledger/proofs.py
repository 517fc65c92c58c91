"""The hashes and signatures of the ledger. Their formats are in docs/ledger.md and must never change."""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from datetime import UTC
from functools import cache
from typing import Any

import orjson
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from apps.ledger.models import Checkpoint, Event, Seal

UNCOVERED = {"payload", "salt", "stamp"}
COVERED = [field.attname for field in Event._meta.concrete_fields if field.name not in UNCOVERED]
SEAL_FIELDS = ["workspace_id", "number", "at", "first_position", "last_position", "root", "previous"]


def payload_hash(salt: str, payload: str) -> str:
    return hashlib.sha256(f"{salt}:{payload}".encode()).hexdigest()


def leaf(covered: Mapping[str, Any]) -> bytes:
    """The hash of an event's `COVERED` fields."""
    return hashlib.sha256(b"\x00" + _canonical(_without_nulls(covered))).digest()


def stamp(leaf_hash: bytes) -> str:
    keyed = _stamper(settings.CORTEX_STAMP_KEY).copy()
    keyed.update(leaf_hash)
    return keyed.hexdigest()[:32]


def merkle_root(leaves: Sequence[bytes]) -> str:
    """The tree of RFC 6962: a node without a sibling moves up a level unchanged."""
    level = list(leaves)
    while len(level) > 1:
        paired = [hashlib.sha256(b"\x01" + level[i] + level[i + 1]).digest() for i in range(0, len(level) - 1, 2)]
        level = paired + level[len(paired) * 2 :]
    return level[0].hex() if level else ""


def seal_fields(seal: Seal) -> dict[str, Any]:
    return _without_nulls(
        {name: getattr(seal, name) for name in SEAL_FIELDS} | {"workspace_id": str(seal.workspace_id)}
    )


def digest(signed: Seal | Checkpoint) -> str:
    if isinstance(signed, Seal):
        statement = {"seal": seal_fields(signed)}
    else:
        statement = {"checkpoint": {"workspace_id": str(signed.workspace_id), "last_position": signed.last_position}}
    return hashlib.sha256(_canonical(statement)).hexdigest()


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
def _stamper(key: bytes) -> hmac.HMAC:
    return hmac.new(key, digestmod="sha256")


@cache
def _key() -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(settings.CORTEX_SEAL_KEY)


def _without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    """So that a column added later leaves old hashes as they were."""
    present = {name: value for name, value in fields.items() if value is not None}
    present["at"] = fields["at"].astimezone(UTC).isoformat(timespec="microseconds")
    return present


def _canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
