"""The credential with which a connector's system is reached, and whose it is."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.conf import settings

from apps.connectors import oauth, renewal
from apps.connectors.kinds import Link
from apps.connectors.oauth import Tokens
from apps.core.actor import Actor
from apps.core.concurrency import loop_resource
from apps.core.errors import UpstreamAuth

PERSONAL = "account:"
"""Begins the identity of a call that was made with a person's own account."""


@dataclass(frozen=True, slots=True)
class Credential:
    value: str = field(repr=False)
    holder: str = ""
    """Whose it is. Calls of different holders never share a connection or a session."""


async def credential_for(link: Link, actor: Actor | None) -> Credential | None:
    """With no actor, the one for listing tools. Raises `UpstreamAuth` if there is none to be had."""
    if link.oauth is None:
        value = link.secret.reveal() if link.secret else ""
        return Credential(value) if value else None
    keeper = _keeper(link, actor)
    if keeper is None:
        who = actor.owner.name if actor else "Its owner, whose account lists its tools,"
        raise UpstreamAuth(f"{who} has linked no account at {link.name}. Link one at {accounts_url()}")
    return Credential(await keeper.token(), holder_for(link, actor))


async def distrust(link: Link, actor: Actor | None) -> None:
    """The system refused the token, so the next call gets a new one."""
    if link.oauth and (keeper := _keeper(link, actor)):
        keeper.distrust()


def holder_for(link: Link, actor: Actor | None) -> str:
    if link.oauth is None or link.oauth.accounts is None:
        return ""
    person_id = actor.owner.id if actor else link.oauth.owner_id
    return str(link.oauth.accounts.get(person_id, "")) if person_id else ""


def missing_for(link: Link, actor: Actor) -> str | None:
    if not link.is_personal or holder_for(link, actor):
        return None
    person = actor.owner
    if not person.is_person:
        return f"{link.name} is called with each person's own account, and {person.name} is not a person."
    return f"{person.name} has linked no account at {link.name}. Link one at {accounts_url()}"


def identity_for(link: Link, actor: Actor) -> str | None:
    if link.is_personal:
        return f"{PERSONAL}{actor.owner.name}" if holder_for(link, actor) else None
    if link.oauth:
        return f"client:{link.oauth.id}"
    names = [link.secret.name] if link.secret else []
    return f"secret:{','.join([*names, *sorted(link.secrets)])}" if names or link.secrets else None


def accounts_url() -> str:
    return f"{settings.CORTEX_BASE_URL}/accounts/"


class _Keeper:
    """Holds one access token. Callers share a renewal, which goes on if they give up, so that no token is lost."""

    def __init__(self, obtain: Callable[[str], Coroutine[Any, Any, Tokens]]) -> None:
        self._obtain = obtain
        self._tokens: Tokens | None = None
        self._refused = ""
        self._renewal: asyncio.Task[Tokens] | None = None

    async def token(self) -> str:
        if self._tokens and self._tokens.are_fresh:
            return self._tokens.access
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._obtain(self._refused))
        tokens = await asyncio.shield(self._renewal)
        self._tokens, self._refused = tokens, ""
        return tokens.access

    def distrust(self) -> None:
        if self._tokens:
            self._refused = self._tokens.access
            self._tokens = None

    async def close(self) -> None:
        if self._renewal:
            await asyncio.gather(self._renewal, return_exceptions=True)


def _keeper(link: Link, actor: Actor | None) -> _Keeper | None:
    client, holder = link.oauth, holder_for(link, actor)
    assert client is not None
    if link.is_personal and not holder:
        return None

    def obtain(refused: str) -> Coroutine[Any, Any, Tokens]:
        if holder:
            return renewal.current_tokens(link, UUID(holder), refused)
        return oauth.request_tokens(link, grant_type="client_credentials", scope=client.scope)

    secret = client.secret and (client.secret.pk, client.secret.version)
    asked = (client.token_url, client.trusted, client.id, secret, client.scope)
    return loop_resource(("oauth", link.connector_id, link.config.address, asked, holder), lambda: _Keeper(obtain))
