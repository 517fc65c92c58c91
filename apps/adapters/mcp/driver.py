"""Lists and calls an MCP server's tools."""

from typing import Any

from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map

from apps.adapters.mcp.conversation import Conversation, RemoteError
from apps.connectors.kinds import Answer, Invocation, Link
from apps.core.concurrency import loop_resource
from apps.core.errors import OutcomeUnknown, UpstreamDown

MOST_TOOLS = 5000
MOST_PAGES = 500


async def list_tools(link: Link) -> list[Any]:
    tools: list[Any] = []
    cursors: set[str] = set()
    params: dict[str, Any] = {}
    while len(tools) <= MOST_TOOLS and len(cursors) < MOST_PAGES:
        try:
            page = await _conversation(link).request("tools/list", params)
        except RemoteError as error:
            raise UpstreamDown(f"{link.name} would not list its tools: {error}") from None
        if not isinstance(page.get("tools"), list):
            raise UpstreamDown(f"{link.name} did not answer with a list of tools.")
        tools += page["tools"]
        cursor = page.get("nextCursor")
        if not isinstance(cursor, str):  # an empty string is a cursor too
            return tools
        if cursor in cursors:
            raise UpstreamDown(f"{link.name} repeats a page of its tool list, so the list has no end.")
        cursors.add(cursor)
        params = {"cursor": cursor}
    raise UpstreamDown(f"{link.name} lists more than the limit of {MOST_TOOLS:,} tools or {MOST_PAGES} pages.")


async def call_tool(link: Link, invocation: Invocation) -> Answer:
    return Answer(await _call(link, invocation.definition, invocation.arguments, invocation.effect_key))


async def _call(
    link: Link, definition: dict[str, Any], arguments: dict[str, Any], effect_key: str | None
) -> dict[str, Any]:
    params: dict[str, Any] = {"name": definition["name"], "arguments": arguments}
    headers = mcp_param_headers(x_mcp_header_map(definition["inputSchema"]), arguments)
    if effect_key:
        params["_meta"] = {"idempotency_key": effect_key}
        headers["Idempotency-Key"] = effect_key
    try:
        result = await _conversation(link).request("tools/call", params, headers, has_effect=bool(effect_key))
    except RemoteError as error:
        return _failure(str(error))
    if result.get("resultType") == "input_required":
        return _failure(f"{link.name} asked for more input, which Cortex does not relay.")
    if not isinstance(result.get("content"), list):
        raise OutcomeUnknown(f"{link.name} answered with something other than a tool's result.")
    return {
        "content": result["content"],
        "structuredContent": result.get("structuredContent"),
        "isError": bool(result.get("isError")),
    }


def _failure(message: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": message}], "structuredContent": None, "isError": True}


def _conversation(link: Link) -> Conversation:
    """One pool for each connector and credential, so that a slow upstream delays only its own callers."""
    credential = (link.secret.pk, link.secret.version, link.config.secret_header) if link.secret else None
    return loop_resource((link.connector_id, link.config.address, link.trusted, credential), lambda: Conversation(link))
