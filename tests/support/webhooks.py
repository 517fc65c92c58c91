"""A sender of webhooks, written from the Standard Webhooks specification and not with the product's code."""

import base64
import hmac
import time
import uuid

KEY = "whsec_" + base64.b64encode(bytes(range(32))).decode()


def signed(body, *, key=KEY, message_id=None, at=None):
    message_id, at = message_id or f"msg_{uuid.uuid4().hex}", at or int(time.time())
    digest = hmac.digest(
        base64.b64decode(key.removeprefix("whsec_")), b"%s.%d.%s" % (message_id.encode(), at, body), "sha256"
    )
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": message_id, "webhook-timestamp": str(at), "webhook-signature": signature}
