"""Asks an authorization server's token endpoint for tokens."""

import asyncio
import time
from base64 import b64encode
from typing import Literal
from urllib.parse import quote

import aiohttp
import pydantic

from apps.connectors.kinds import Link
from apps.core import outbound
from apps.core.errors import RateLimited, UpstreamAuth, UpstreamDown

SECONDS = 10
LARGEST_ANSWER = 100_000
USUAL_LIFETIME = 3600
RENEWED_EARLY_BY = 60


class Tokens(pydantic.BaseModel):
    access: str = pydantic.Field(repr=False)
    refresh: str = pydantic.Field(repr=False)
    renew_at: float

    @property
    def are_fresh(self) -> bool:
        return time.time() < self.renew_at


class _Answer(pydantic.BaseModel):
    access_token: str = pydantic.Field(pattern=r"^[!-~]+$")
    token_type: str = pydantic.Field("bearer", pattern="^(?i)bearer$")
    refresh_token: str | None = None
    expires_in: float | None = pydantic.Field(None, allow_inf_nan=False)


class _Refusal(pydantic.BaseModel):
    """Only the standard codes are passed on, since other text could quote a credential."""

    error: Literal[
        "invalid_request",
        "invalid_client",
        "invalid_grant",
        "unauthorized_client",
        "unsupported_grant_type",
        "invalid_scope",
        "invalid_target",
    ]


async def request_tokens(link: Link, **grant: str) -> Tokens:
    """A refusal is an `UpstreamAuth`, whose `oauth_error` is the server's code."""
    server = f"The authorization server of {link.name}"
    try:
        async with asyncio.timeout(SECONDS):
            status, body = await _post(link, grant)
    except (aiohttp.ClientError, TimeoutError):
        raise UpstreamDown(f"{server} cannot be reached.") from None
    if status == 429:
        raise RateLimited(f"{server} is limiting its rate.")
    try:
        answer = _Answer.model_validate_json(body if status == 200 else b"")
    except pydantic.ValidationError:
        raise _failure(server, status, body) from None
    lifetime = answer.expires_in or USUAL_LIFETIME
    return Tokens(
        access=answer.access_token,
        refresh=answer.refresh_token or grant.get("refresh_token", ""),
        renew_at=time.time() + max(lifetime / 2, lifetime - RENEWED_EARLY_BY),
    )


async def _post(link: Link, grant: dict[str, str]) -> tuple[int, bytes]:
    client, headers = link.oauth, {"Accept": "application/json"}
    assert client is not None
    form = grant | {"resource": client.resource}
    if secret := client.secret and client.secret.reveal():
        pair = f"{quote(client.id, safe='')}:{quote(secret, safe='')}"
        headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    else:
        form["client_id"] = client.id
    given = {name: value for name, value in form.items() if value}
    async with (
        outbound.open_session(trusted=client.trusted, connections=1) as session,
        session.post(client.token_url, data=given, headers=headers, allow_redirects=False) as response,
    ):
        try:
            return response.status, await response.content.readexactly(LARGEST_ANSWER)
        except asyncio.IncompleteReadError as whole:
            return response.status, whole.partial


def _failure(server: str, status: int, body: bytes) -> UpstreamAuth | UpstreamDown:
    try:
        code = _Refusal.model_validate_json(body).error
    except pydantic.ValidationError:
        kind = UpstreamAuth if status in (400, 401, 403) else UpstreamDown
        return kind(f"{server} gave no bearer token (HTTP {status}).")
    return UpstreamAuth(f"{server} refused to give a token: {code}.", oauth_error=code)
