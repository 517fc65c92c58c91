"""Which requests may have a body as large as a file. It is settled before any of the body is read."""

import re
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.http import parse_cookie

from apps.adapters import formats
from apps.core.actor import Surface
from apps.core.concurrency import in_thread
from apps.core.errors import TooLarge, Unauthenticated
from apps.identity import tokens

_UPLOAD = re.compile(r"(/api/v1)?/libraries/[^/]+/files/")
FRAMING = 64 * 1024  # room for a multipart body's headers


async def largest_upload(scope: dict[str, Any]) -> int | None:
    """None unless it is an upload. Raises `Unauthenticated` for a stranger's."""
    if scope["method"] not in ("POST", "PUT") or not (found := _UPLOAD.match(scope["path"])):
        return None
    headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
    if found[1]:
        await in_thread(tokens.authenticate, headers.get(b"authorization", ""), Surface.REST)
    elif not await in_thread(_is_signed_in, headers.get(b"cookie", "")):
        raise Unauthenticated("Sign in again, then upload it.")
    return formats.LARGEST_FILE + FRAMING


def too_large() -> TooLarge:
    return TooLarge(f"An upload may be {formats.LARGEST_FILE // 1024 // 1024} MB in all.")


def _is_signed_in(cookies: str) -> bool:
    key = parse_cookie(cookies).get(settings.SESSION_COOKIE_NAME)
    return SESSION_KEY in import_module(settings.SESSION_ENGINE).SessionStore(key)
