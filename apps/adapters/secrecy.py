"""Hands a connector's secrets to its upstream, and keeps them out of what the upstream answers."""

from collections.abc import Iterable, Mapping
from typing import Any

from apps.adapters.settings import SecretName, Value
from apps.connectors.credentials import Credential
from apps.connectors.kinds import Link
from apps.core import jsontext
from apps.core.errors import UpstreamAuth
from apps.ledger.redaction import MASK

SHORTEST_MASKED = 8


def reveal(link: Link, given: Mapping[str, Value]) -> tuple[dict[str, str], list[str]]:
    """The settings with each secret's value in place of its name, and those values."""
    hidden = {}
    for key, value in given.items():
        if isinstance(value, SecretName):
            hidden[key] = link.secrets[value.secret].reveal() if value.secret in link.secrets else ""
            if not hidden[key]:
                raise UpstreamAuth(f"The secret {value.secret} of {link.name} has no value. Run `cortex secret set`.")
    return {key: value for key, value in given.items() if isinstance(value, str)} | hidden, list(hidden.values())


def headers_for(link: Link, credential: Credential | None) -> tuple[dict[str, str], list[str]]:
    """The headers that go with every request, and the secrets in them."""
    headers, secrets = reveal(link, link.config.headers)
    secrets += [secret.removeprefix("Bearer ") for secret in secrets]
    if credential:
        header = link.config.secret_header
        headers = {name: value for name, value in headers.items() if name.lower() != header.lower()}
        headers[header] = f"Bearer {credential.value}" if header.lower() == "authorization" else credential.value
        secrets.append(credential.value)
    if not all(map(str.isprintable, headers.values())):
        raise UpstreamAuth(f"A secret of {link.name} has a line break or another character that no header can hold.")
    return headers, secrets


def masked(value: Any, secrets: Iterable[str]) -> Any:
    """Works on parsed JSON, since an upstream may spell a secret with escapes."""
    for secret in secrets:
        if len(secret) >= SHORTEST_MASKED and jsontext.dumps(secret)[1:-1] in jsontext.dumps(value):
            value = _without(secret, value)
    return value


def _without(secret: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {_without(secret, key): _without(secret, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(secret, item) for item in value]
    return value.replace(secret, MASK) if isinstance(value, str) else value
