"""JSON-RPC with an MCP server, in the handshake style or the stateless one of 2026-07-28."""

import asyncio
import itertools
from dataclasses import dataclass
from typing import Any

import mcp_types
from django.conf import settings
from mcp.shared.inbound import encode_header_value
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from apps.adapters.mcp.http import Endpoint, Reply
from apps.connectors.kinds import Link
from apps.core.errors import OutcomeUnknown, UpstreamDown

CLIENT = {"name": "cortex", "version": settings.CORTEX_VERSION}


class RemoteError(Exception):
    """The server answered with a JSON-RPC error."""


@dataclass(frozen=True)
class Terms:
    version: str
    session: str | None = None


class Conversation:
    """Each request is an HTTP exchange of its own, so one that fails takes no other with it."""

    def __init__(self, link: Link) -> None:
        self._name = link.name
        self._endpoint = Endpoint(link)
        self._ids = itertools.count(1)
        self._terms: Terms | None = None
        self._negotiating = asyncio.Lock()

    async def close(self) -> None:
        await self._endpoint.close()

    async def request(
        self,
        method: str,
        params: dict[str, Any],
        headers: dict[str, str] | None = None,
        has_effect: bool = False,
    ) -> dict[str, Any]:
        for _ in range(2):
            terms = self._terms or await self._negotiate()
            reply = await self._send(terms, method, params, headers, has_effect)
            if reply.status not in (400, 404):
                break
            if self._terms is terms:
                self._terms = None
            # A server that has forgotten the session has not acted on the request, so it can be sent again.
            if terms.session is None:
                break
        return self._result(reply)

    async def _negotiate(self) -> Terms:
        async with self._negotiating:
            try:
                self._terms = self._terms or await self._discover() or await self._shake_hands()
            except (OutcomeUnknown, RemoteError) as error:
                raise UpstreamDown(f"{self._name} did not complete the MCP handshake. {error}") from None
            return self._terms

    async def _discover(self) -> Terms | None:
        terms = Terms(MODERN_PROTOCOL_VERSIONS[-1])
        result = (await self._send(terms, "server/discover", {})).message.get("result")
        supported = result.get("supportedVersions") if isinstance(result, dict) else None
        return terms if isinstance(supported, list) and terms.version in supported else None

    async def _shake_hands(self) -> Terms:
        offer = {"protocolVersion": HANDSHAKE_PROTOCOL_VERSIONS[-1], "capabilities": {}, "clientInfo": CLIENT}
        reply = await self._endpoint.post(self._message("initialize", offer), {})
        version = self._result(reply).get("protocolVersion")
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            raise UpstreamDown(f"{self._name} speaks no version of MCP that Cortex knows.")
        terms = Terms(version, reply.session)
        await self._endpoint.post({"jsonrpc": "2.0", "method": "notifications/initialized"}, _headers(terms))
        return terms

    async def _send(
        self,
        terms: Terms,
        method: str,
        params: dict[str, Any],
        headers: dict[str, str] | None = None,
        has_effect: bool = False,
    ) -> Reply:
        headers = {**(headers or {}), **_headers(terms)}
        if terms.version in MODERN_PROTOCOL_VERSIONS:
            envelope = {
                mcp_types.PROTOCOL_VERSION_META_KEY: terms.version,
                mcp_types.CLIENT_CAPABILITIES_META_KEY: {},
                mcp_types.CLIENT_INFO_META_KEY: CLIENT,
            }
            params = {**params, "_meta": {**params.get("_meta", {}), **envelope}}
            headers["Mcp-Method"] = method
            if "name" in params:
                headers["Mcp-Name"] = encode_header_value(params["name"])
        return await self._endpoint.post(self._message(method, params), headers, has_effect)

    def _message(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    def _result(self, reply: Reply) -> dict[str, Any]:
        result, error = reply.message.get("result"), reply.message.get("error")
        if isinstance(result, dict):
            return result
        if isinstance(error, dict) and reply.status < 500:
            raise RemoteError(str(error.get("message"))[:2000])
        # A redirect or a 4xx is a refusal. After anything else the server may have acted.
        failure = UpstreamDown if 300 <= reply.status < 500 else OutcomeUnknown
        raise failure(f"{self._name} answered HTTP {reply.status} without an MCP result.")


def _headers(terms: Terms) -> dict[str, str]:
    return {"MCP-Protocol-Version": terms.version} | ({"Mcp-Session-Id": terms.session} if terms.session else {})
