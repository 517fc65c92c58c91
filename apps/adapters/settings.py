"""Settings that several types of connector share."""

from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, AnyHttpUrl, Field, StringConstraints

from apps.core import outbound
from apps.core.fields import NAME_PATTERN
from apps.core.registry import Input

# These say where a request goes and where it ends, so only Cortex sets them.
FRAMING_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer", "expect"}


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


def secret_names_in(*settings: dict[str, Value]) -> set[str]:
    return {value.secret for given in settings for value in given.values() if isinstance(value, SecretName)}


def check_open_to_staff(url: AnyHttpUrl) -> None:
    with suppress(ValueError):  # a host name is checked as each connection opens
        outbound.check_open_to_staff((url.host or "").strip("[]"))
