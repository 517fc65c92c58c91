"""Settings that several types of connector share."""

import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, AnyHttpUrl, Field, StringConstraints

from apps.core import outbound
from apps.core.fields import NAME_PATTERN
from apps.core.registry import Input

# These say where a request goes and where it ends, so only Cortex sets them.
FRAMING_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer", "expect"}
# In a URL's path, the braces are escaped.
PLACEHOLDER = re.compile(r"\$(?:\{|%7B)secret:([\w.@+-]{1,100})(?:\}|%7D)")


class SecretName(Input):
    secret: str = Field(pattern=NAME_PATTERN.replace(r"\Z", "$"), max_length=100)


def _refuse_credentials(url: AnyHttpUrl) -> AnyHttpUrl:
    if url.username or url.password:
        raise ValueError("must not hold a name or password; give the connector a secret instead")
    return url


def _refuse_framing(header: str) -> str:
    if header.lower() in FRAMING_HEADERS:
        raise ValueError(f"{header} is a header that only Cortex sets")
    return header


Url = Annotated[AnyHttpUrl, AfterValidator(_refuse_credentials)]
Value = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")] | SecretName
HeaderName = Annotated[
    str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$"), AfterValidator(_refuse_framing)
]
SecretHeader = Annotated[
    HeaderName,
    Field(
        title="Header for the secret",
        description="In Authorization, the secret is sent as a bearer token; in any other, as it is.",
    ),
]
Headers = Annotated[dict[HeaderName, Value], Field(title="Other headers", description="Sent with every request.")]


def placeholder(name: str) -> str:
    return f"${{secret:{name}}}"


def as_placeholder(given: Any) -> Any:
    """`{secret: NAME}` as text, which a form can show."""
    return placeholder(SecretName.model_validate(given).secret) if isinstance(given, dict) else given


def as_text(value: Value | AnyHttpUrl) -> str:
    return placeholder(value.secret) if isinstance(value, SecretName) else str(value)


def secret_names_in(*values: Value | AnyHttpUrl) -> set[str]:
    return {name for value in values for name in PLACEHOLDER.findall(as_text(value))}


def check_open_to_staff(url: AnyHttpUrl) -> None:
    with suppress(ValueError):  # a host name is checked as each connection opens
        outbound.check_open_to_staff((url.host or "").strip("[]"))
