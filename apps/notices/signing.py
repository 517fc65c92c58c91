"""Signatures as Standard Webhooks describes them, so that its libraries can make and check them."""

import base64
import hmac

from apps.core.errors import Invalid


def key_bytes(key: str) -> bytes:
    try:
        return base64.b64decode(key.removeprefix("whsec_")) if key.startswith("whsec_") else key.encode()
    except ValueError:
        raise Invalid("What follows whsec_ in the signing key is not base64.") from None


def signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"
