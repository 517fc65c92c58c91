"""Posts one JSON-RPC message and finds its answer, in a JSON body or an event stream."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.http_exceptions import LineTooLong

from apps.connectors.kinds import Link
from apps.core import jsontext, outbound
from apps.core.errors import Invalid, OutcomeUnknown, TooLarge, UpstreamAuth, UpstreamDown
from apps.ledger.redaction import MASK

CONNECTIONS = 64
LARGEST_ANSWER = 16 * 1024 * 1024
SHORTEST_MASKED_SECRET = 8


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    session: str | None
    message: dict[str, Any]


class Endpoint:
    def __init__(self, link: Link) -> None:
        self._name, self._url = link.name, link.config.address
        self._headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._secret = link.secret.reveal() if link.secret else ""
        if self._secret:
            header = link.config.secret_header
            self._headers[header] = f"Bearer {self._secret}" if header.lower() == "authorization" else self._secret
        self._reused = outbound.open_session(trusted=link.trusted, connections=CONNECTIONS)
        # The server may close an idle connection just as it is used, which would leave an effect in doubt.
        self._fresh = outbound.open_session(trusted=link.trusted, connections=CONNECTIONS, keep_alive=False)

    async def close(self) -> None:
        await self._reused.close()
        await self._fresh.close()

    async def post(self, message: dict[str, Any], headers: dict[str, str], has_effect: bool = False) -> Reply:
        if not self._secret.isprintable():
            raise UpstreamAuth(
                f"The secret of {self._name} has a line break or another character that no header can hold."
            )
        try:
            if not has_effect:
                try:
                    return await self._exchange(self._reused, message, headers)
                except (
                    aiohttp.ServerDisconnectedError,
                    aiohttp.ClientOSError,
                    aiohttp.ClientConnectionResetError,
                ):
                    pass  # the idle connection had been closed
            return await self._exchange(self._fresh, message, headers)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise UpstreamDown(f"{self._name} cannot be reached: {_cause(error)}.") from None
        except aiohttp.ClientError:
            raise OutcomeUnknown(f"The connection to {self._name} broke before it had answered.") from None
        except (Invalid, TooLarge) as error:
            raise OutcomeUnknown(f"The answer of {self._name} cannot be used. {error.detail}") from None

    async def _exchange(self, pool: aiohttp.ClientSession, message: dict[str, Any], headers: dict[str, str]) -> Reply:
        body = jsontext.dumps(message).encode()
        async with pool.post(self._url, data=body, headers=headers | self._headers, allow_redirects=False) as response:
            if response.status in (401, 403):
                raise UpstreamAuth(f"{self._name} refused Cortex's credential (HTTP {response.status}).")
            session = response.headers.get("Mcp-Session-Id")
            async for text in _texts(response):
                if len(self._secret) >= SHORTEST_MASKED_SECRET:
                    text = text.replace(self._secret.encode(), MASK.encode())
                answer = jsontext.parse_answer(text)
                if (
                    isinstance(answer, dict)
                    and "method" not in answer
                    and answer.get("id") in (message.get("id"), None)
                ):
                    return Reply(response.status, session, answer)
            return Reply(response.status, session, {})


async def _texts(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The JSON texts in a response."""
    too_large = TooLarge(f"It is larger than the limit of {LARGEST_ANSWER // 1024 // 1024} MB.")
    streamed = response.content_type == "text/event-stream"
    if not streamed and response.content_type != "application/json":
        return
    parts: list[bytes] = []
    size = 0
    try:
        while part := await (
            response.content.readline(max_line_length=LARGEST_ANSWER) if streamed else response.content.readany()
        ):
            if (size := size + len(part)) > LARGEST_ANSWER:
                raise too_large
            if not streamed or part.startswith(b"data:"):
                parts.append(part[5:] if streamed else part)
            elif not part.strip():
                if text := b"".join(parts).strip():
                    yield text
                parts = []
    except LineTooLong:
        raise too_large from None
    if text := b"".join(parts).strip():
        yield text


def _cause(error: aiohttp.ClientError) -> str:
    """Without the address, which callers have no need to learn."""
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name is unknown"
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS certificate or settings were not accepted"
    return "the connection timed out" if isinstance(error, TimeoutError) else "the connection was refused"
