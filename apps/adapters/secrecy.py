"""Hands a connector's secrets to its upstream, and keeps them out of what the upstream answers."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

from apps.adapters import clear_text
from apps.adapters.settings import PLACEHOLDER, Value, as_text
from apps.connectors.credentials import Credential
from apps.connectors.kinds import Link, Unusable
from apps.core import jsontext
from apps.core.errors import UpstreamAuth
from apps.ledger.redaction import MASK

SHORTEST_MASKED = 8


def reveal(link: Link, given: Mapping[str, Value]) -> tuple[dict[str, str], list[str]]:
    """The settings with each secret's value in place of its name, and those values."""
    secrets: list[str] = []
    return {key: filled(link, as_text(value), secrets) for key, value in given.items()}, secrets


def url_for(link: Link, url: str) -> tuple[str, list[str]]:
    """The URL with its secrets filled in, and those secrets."""
    secrets: list[str] = []
    return filled(link, url, secrets, partial(quote, safe="")), secrets


def filled(link: Link, text: str, secrets: list[str], escape: Callable[[str], str] = str) -> str:
    """The text with a value for each `${secret:NAME}`. What must then be masked is added to `secrets`."""

    def value_of(found: re.Match[str]) -> str:
        value = link.secrets[found[1]].reveal() if found[1] in link.secrets else ""
        if not value:
            raise UpstreamAuth(f"The secret {found[1]} of {link.name} has no value. Run `cortex secret set`.")
        secrets.extend(dict.fromkeys([value, escape(value), *clear_text.opaque_parts(value)]))
        return escape(value)

    return PLACEHOLDER.sub(value_of, text)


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


def screened(tools: list[Any], secrets: list[str]) -> list[Any]:
    """Masking a definition would make it another tool's, so one that holds a secret is unusable."""
    reason = "Its definition holds one of the connector's secrets. If that value is no credential, make it a setting."
    return [
        Unusable(masked(str(tool.get("name")), secrets), reason)
        if isinstance(tool, dict) and masked(tool, secrets) != tool
        else tool
        for tool in tools
    ]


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
