"""JSON-RPC with an MCP server, in the handshake style or the stateless one of 2026-07-28."""

import asyncio
import itertools
from dataclasses import dataclass, field
from typing import Any

import mcp_types
from django.conf import settings
from mcp.shared.inbound import encode_header_value
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from apps.adapters import secrecy
from apps.adapters.mcp.http import Endpoint
from apps.adapters.mcp.messages import Interrupted, Post, Reply, progress_listener
from apps.adapters.mcp.stdio import Program
from apps.connectors.credentials import Credential
from apps.connectors.kinds import Link
from apps.core.errors import CortexError, OutcomeUnknown, TooLarge, UpstreamDown

CLIENT = {"name": "cortex", "version": settings.CORTEX_VERSION}
REFUSALS = (
    mcp_types.PARSE_ERROR,
    mcp_types.INVALID_REQUEST,
    mcp_types.METHOD_NOT_FOUND,
    mcp_types.INVALID_PARAMS,
    mcp_types.HEADER_MISMATCH,
    mcp_types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    mcp_types.UNSUPPORTED_PROTOCOL_VERSION,
)
"""The errors that say a request was not carried out. After any other, such as a bridge's time-out, it may have been."""
DOUBTFUL_STATUSES = (301, 302, 303, 400)
"""Servers also answer with these once they have acted."""


class RemoteError(Exception):
    """The server answered with a JSON-RPC error."""


@dataclass(frozen=True)
class Terms:
    version: str
    session: str | None = None


@dataclass(frozen=True, slots=True)
class Question:
    method: str
    params: dict[str, Any]
    credential: Credential | None
    headers: dict[str, str] = field(default_factory=dict)
    has_effect: bool = False


class Conversation:
    def __init__(self, link: Link) -> None:
        self._name = link.name
        self._transport = Program(link) if link.config.command else Endpoint(link)
        self._ids = itertools.count(1)
        self._terms: Terms | None = None
        self._negotiating = asyncio.Lock()
        self._repeating = asyncio.Lock()

    async def close(self) -> None:
        await self._transport.close()

    async def ask(self, question: Question) -> dict[str, Any]:
        try:
            return await self._ask(question)
        except Interrupted:
            if question.has_effect:
                raise
        # One at a time, so that the read which brought the program down takes no other with it again.
        async with self._repeating:
            return await self._ask(question)

    async def _ask(self, question: Question) -> dict[str, Any]:
        if question.has_effect:
            await self._check_session(question.credential)
        for _ in range(2):
            terms = self._terms or await self._negotiate(question.credential)
            reply = await self._send(terms, question)
            self._forget_if_stale(terms, reply)
            # Only 404 proves that the server has forgotten the session, and so has not acted.
            if terms.session is None or reply.status not in ((404,) if question.has_effect else (400, 404)):
                break
        result = self._result(reply, question.has_effect)
        if question.method == "tools/list" and isinstance(result.get("tools"), list):
            return result | {"tools": secrecy.screened(result["tools"], reply.secrets)}
        return secrecy.masked(result, reply.secrets)

    async def _check_session(self, credential: Credential | None) -> None:
        """Some servers answer 400 to a session that they have forgotten. A ping can find that out at no risk."""
        terms = self._terms
        if terms and terms.session and isinstance(self._transport, Endpoint):
            try:
                self._forget_if_stale(terms, await self._send(terms, Question("ping", {}, credential)))
            except (OutcomeUnknown, TooLarge):
                self._terms = None

    def _forget_if_stale(self, terms: Terms, reply: Reply) -> None:
        if reply.status in (400, 404) and self._terms is terms:
            self._terms = None

    async def _negotiate(self, credential: Credential | None) -> Terms:
        async with self._negotiating:
            try:
                self._terms = self._terms or await self._agree(credential)
            except (OutcomeUnknown, RemoteError, TooLarge) as error:
                raise UpstreamDown(f"{self._name} did not complete the MCP handshake. {error}") from None
            except CortexError as error:
                error.concerns_one_call = False  # no call gets through without the handshake
                raise
            return self._terms

    async def _agree(self, credential: Credential | None) -> Terms:
        if isinstance(self._transport, Endpoint):
            return await self._discover(credential) or await self._shake_hands(credential)
        # An older program may crash or stay silent on a method that it does not know. A newer one says no.
        try:
            return await self._shake_hands(credential)
        except RemoteError:
            if terms := await self._discover(credential):
                return terms
            raise

    async def _discover(self, credential: Credential | None) -> Terms | None:
        terms = Terms(MODERN_PROTOCOL_VERSIONS[-1])
        result = (await self._send(terms, Question("server/discover", {}, credential))).message.get("result")
        supported = result.get("supportedVersions") if isinstance(result, dict) else None
        return terms if isinstance(supported, list) and terms.version in supported else None

    async def _shake_hands(self, credential: Credential | None) -> Terms:
        offer = {"protocolVersion": HANDSHAKE_PROTOCOL_VERSIONS[-1], "capabilities": {}, "clientInfo": CLIENT}
        reply = await self._transport.post(Post(_message(next(self._ids), "initialize", offer), {}, credential))
        version = self._result(reply).get("protocolVersion")
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            raise UpstreamDown(f"{self._name} speaks no version of MCP that Cortex knows.")
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        await self._transport.post(Post(ready, {"MCP-Protocol-Version": version}, credential, reply.session))
        return Terms(version, reply.session)

    async def _send(self, terms: Terms, question: Question) -> Reply:
        request_id, params = next(self._ids), question.params
        headers = question.headers | {"MCP-Protocol-Version": terms.version}
        meta = dict(params.get("_meta", ()))
        if progress_listener.get():
            meta["progressToken"] = request_id
        if terms.version in MODERN_PROTOCOL_VERSIONS:
            meta[mcp_types.PROTOCOL_VERSION_META_KEY] = terms.version
            meta[mcp_types.CLIENT_CAPABILITIES_META_KEY] = {}
            meta[mcp_types.CLIENT_INFO_META_KEY] = CLIENT
            headers["Mcp-Method"] = question.method
            if "name" in params:
                headers["Mcp-Name"] = encode_header_value(params["name"])
        message = _message(request_id, question.method, params | {"_meta": meta} if meta else params)
        return await self._transport.post(
            Post(message, headers, question.credential, terms.session, question.has_effect)
        )

    def _result(self, reply: Reply, has_effect: bool = False) -> dict[str, Any]:
        result, error = reply.message.get("result"), reply.message.get("error")
        if isinstance(result, dict):
            return result
        if isinstance(error, dict):
            message = str(secrecy.masked(error.get("message"), reply.secrets))[:2000]
            if reply.status >= 500 or (has_effect and error.get("code") not in REFUSALS):
                raise OutcomeUnknown(f"{self._name} answered with an error: {message}")
            raise RemoteError(message)
        is_refusal = 300 <= reply.status < 500 and not (has_effect and reply.status in DOUBTFUL_STATUSES)
        failure = UpstreamDown if is_refusal else OutcomeUnknown
        status = f" HTTP {reply.status}" if isinstance(self._transport, Endpoint) else ""
        raise failure(f"{self._name} answered{status} without an MCP result.").of_one_call()


def _message(request_id: int, method: str, params: dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
