"""The one name that a connector's tool has on every surface."""

import hashlib
import re
from collections.abc import Callable

LONGEST = 48  # leaves room for a client's own prefix within the 64 that model providers allow
HASH_LENGTH = 8


def public_name(connector: str, tool: str, is_taken: Callable[[str], bool]) -> str:
    """`CONNECTOR_TOOL`. If that had to be altered, a hash of the original keeps it distinct and stable."""
    plain = f"{connector}_{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", plain)
    if safe == plain and len(plain) <= LONGEST and not is_taken(plain):
        return plain
    suffix = hashlib.sha256(f"{connector}\n{tool}".encode()).hexdigest()[:HASH_LENGTH]
    return f"{safe[: LONGEST - HASH_LENGTH - 1]}_{suffix}"
