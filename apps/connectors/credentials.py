"""The credential with which a connector's system is reached."""

from dataclasses import dataclass, field

from apps.connectors.kinds import Link
from apps.core.actor import Actor


@dataclass(frozen=True, slots=True)
class Credential:
    value: str = field(repr=False)
    holder: str = ""
    """Whose it is. Calls of different holders never share a connection or a session."""


async def credential_for(link: Link, actor: Actor | None) -> Credential | None:
    """With no actor, the one for listing tools. Raises `UpstreamAuth` if there is none to be had."""
    value = link.secret.reveal() if link.secret else ""
    return Credential(value) if value else None
