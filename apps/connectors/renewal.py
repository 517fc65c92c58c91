"""Renews a linked account's tokens. A refresh token may be good only once, so one process at a time has a lease."""

import asyncio
from datetime import timedelta
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Now

from apps.connectors import oauth
from apps.connectors.kinds import Link
from apps.connectors.models import LinkedAccount
from apps.connectors.oauth import Tokens
from apps.core.actor import Actor
from apps.core.concurrency import in_thread
from apps.core.errors import CortexError, UpstreamAuth

LEASE = timedelta(seconds=3 * oauth.SECONDS)
POLL_SECONDS = 0.1


async def current_tokens(link: Link, account_id: UUID, refused: str) -> Tokens:
    """`refused` is an access token that the system turned down, if there is one."""
    while True:
        account = await in_thread(LinkedAccount.objects.filter(pk=account_id).first)
        if account is None:
            raise UpstreamAuth(f"The account at {link.name} is no longer linked.")
        tokens = Tokens.model_validate_json(account.reveal())
        if not tokens.refresh or (tokens.are_fresh and tokens.access != refused):
            return tokens
        if await in_thread(_take_lease, account):
            return await _renew(link, account, tokens)
        await asyncio.sleep(POLL_SECONDS)


def _take_lease(account: LinkedAccount) -> int:
    free = Q(renewing_until=None) | Q(renewing_until__lt=Now())
    unchanged = LinkedAccount.objects.filter(free, pk=account.pk, ciphertext=account.ciphertext)
    return unchanged.update(renewing_until=Now() + LEASE)


async def _renew(link: Link, account: LinkedAccount, old: Tokens) -> Tokens:
    row = LinkedAccount.objects.filter(pk=account.pk)
    try:
        tokens = await oauth.request_tokens(link, grant_type="refresh_token", refresh_token=old.refresh)
    except CortexError as failure:
        if failure.extra.get("oauth_error") == "invalid_grant":
            await in_thread(account.unlink, Actor.system(account.workspace_id), "Its system withdrew the access.")
        await in_thread(row.update, renewing_until=None)
        raise
    await in_thread(row.update, ciphertext=account.encrypted(tokens.model_dump_json()), renewing_until=None)
    return tokens
