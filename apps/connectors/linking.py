"""Links a person's own account: OAuth's authorization code grant, with PKCE."""

import secrets
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2 import WebApplicationClient

from apps.connectors import oauth
from apps.connectors.models import Connector, LinkedAccount, on_address_set
from apps.core.actor import Actor
from apps.core.concurrency import wait_for
from apps.core.errors import Conflict, Denied, Invalid


@dataclass(frozen=True)
class Handshake:
    """Kept in the person's session while they are away at the authorization server."""

    state: str
    verifier: str
    audience: str


def open_to(actor: Actor) -> QuerySet[Connector]:
    """Those at which the person may link an account."""
    theirs = Connector.readable(actor) | Q(owner=actor.principal.id)
    return Connector.objects.filter(theirs, workspace_id=actor.workspace_id, auth_mode=Connector.AuthMode.OAUTH_USER)


def redirect_uri(connector: Connector) -> str:
    """One for each connector, so that one server's code cannot be passed off as another's."""
    return f"{settings.CORTEX_BASE_URL}{reverse('finish_link', args=[connector.pk])}"


def begin(connector: Connector) -> tuple[Handshake, str]:
    """Also returns where to send the person."""
    client = connector.link.oauth
    assert client is not None
    handshake = Handshake(secrets.token_urlsafe(), secrets.token_urlsafe(48), connector.audience)
    asked = {
        "response_type": "code",
        "client_id": client.id,
        "redirect_uri": redirect_uri(connector),
        "scope": client.scope,
        "resource": client.resource,
        "state": handshake.state,
        "code_challenge": WebApplicationClient(client.id).create_code_challenge(handshake.verifier, "S256"),
        "code_challenge_method": "S256",
    }
    return handshake, add_params_to_uri(connector.authorization_url, [pair for pair in asked.items() if pair[1]])


def finish(actor: Actor, connector: Connector, handshake: Handshake | None, state: str, code: str) -> None:
    if handshake is None or not constant_time_compare(state, handshake.state):
        raise Invalid("That answer is not to a request that you made here, so nothing was linked. Start again.")
    if not code:
        raise Denied(f"{connector} did not give Cortex access, so nothing was linked.")
    if connector.audience != handshake.audience:
        raise Conflict(f"The settings of {connector} changed meanwhile, so nothing was linked. Start again.")
    grant = {"code": code, "code_verifier": handshake.verifier, "redirect_uri": redirect_uri(connector)}
    tokens = wait_for(oauth.request_tokens(connector.link, grant_type="authorization_code", **grant))
    account = LinkedAccount(
        workspace_id=actor.workspace_id, connector=connector, person_id=actor.principal.id, audience=handshake.audience
    )
    account.ciphertext = account.encrypted(tokens.model_dump_json())
    with transaction.atomic():
        Connector.objects.select_for_update(no_key=True).get(pk=connector.pk)
        connector.accounts.filter(person=actor.principal.id).delete()
        account.save()
        account.record(actor, "linked")
        if connector.owner_id == actor.principal.id:
            for notify in on_address_set:
                notify(actor, connector)
