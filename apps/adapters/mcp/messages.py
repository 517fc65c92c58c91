"""What a conversation and its transport hand each other."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from apps.connectors.credentials import Credential
from apps.core.errors import OutcomeUnknown

Listener = Callable[[dict[str, float]], None]

progress_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)
"""Set by a surface whose caller has asked to hear how its call is getting on."""


class Interrupted(OutcomeUnknown):
    """The server's program ended while it had the request."""


@dataclass(frozen=True, slots=True)
class Post:
    message: dict[str, Any]
    headers: dict[str, str]
    credential: Credential | None
    session: str | None = None
    has_effect: bool = False


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    session: str | None
    message: dict[str, Any] = field(repr=False)
    secrets: list[str] = field(default_factory=list, repr=False)
    """Those that the server was given. The message may still hold them."""


def progress_in(message: dict[str, Any]) -> tuple[Any, dict[str, float]]:
    """A notification's token and figures. Its text is dropped: it would skip redaction and the ledger."""
    params = message.get("params")
    if message["method"] != "notifications/progress" or not isinstance(params, dict):
        return None, {}
    figures = {key: params[key] for key in ("progress", "total") if isinstance(params.get(key), int | float)}
    token = params.get("progressToken")
    return (token, figures) if "progress" in figures and isinstance(token, int) else (None, {})
