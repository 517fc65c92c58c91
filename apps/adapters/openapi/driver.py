"""Lists and calls an HTTP API's operations."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from apps.adapters import secrecy, sending
from apps.adapters.lines import line_to
from apps.adapters.openapi import operations, requests
from apps.adapters.sending import Outgoing, Sender
from apps.connectors.credentials import credential_for
from apps.connectors.kinds import Answer, Invocation, Link
from apps.core import documents, jsontext
from apps.core.errors import Invalid, OutcomeUnknown, TooLarge, UpstreamDown
from apps.core.text import storable


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    media_type: str
    charset: str | None
    body: bytes


async def list_tools(link: Link) -> list[Any]:
    config = link.config
    try:
        text, secrets = (config.document, []) if config.document else await _fetch_document(link)
        own_headers = [config.secret_header, *config.headers]
        tools = await asyncio.to_thread(operations.definitions, text, config.operations, own_headers)
        return secrecy.screened(tools, secrets)
    except (Invalid, TooLarge) as error:
        raise UpstreamDown(f"The OpenAPI document of {link.name} cannot be used. {error.detail}") from None


async def call_tool(link: Link, invocation: Invocation) -> Answer:
    credential = await credential_for(link, invocation.actor)
    headers, secrets = secrecy.headers_for(link, credential)
    url, in_url = secrecy.url_for(link, str(link.config.url))
    request = requests.build(url, invocation, headers)
    with line_to(link, credential, Sender) as sender:
        response = await sender.send(request, _read)
    if response.status // 100 not in (2, 4):  # a redirect, too, may follow an effect
        unfollowed = ", a redirect that Cortex does not follow" if response.status < 400 else ""
        raise OutcomeUnknown(f"{link.name} answered HTTP {response.status}{unfollowed}.")
    return Answer(_as_result(response, secrets + in_url))


async def _fetch_document(link: Link) -> tuple[str, list[str]]:
    """Its text, and the secrets that were sent for it."""
    url, in_url = secrecy.url_for(link, str(link.config.document_url))
    address = URL(url)
    is_the_apis_own = address.origin() == URL(str(link.config.url)).origin()
    credential = await credential_for(link, None) if is_the_apis_own else None
    headers, secrets = secrecy.headers_for(link, credential) if is_the_apis_own else ({}, [])
    with line_to(link, credential, Sender) as sender:
        response = await sender.send(Outgoing("GET", address, headers), _read)
    if response.status != 200:
        raise Invalid(f"Its address answered HTTP {response.status}.")
    return documents.decode(response.body), secrets + in_url


async def _read(response: aiohttp.ClientResponse) -> Response:
    return Response(response.status, response.content_type, response.charset, await sending.read_body(response))


def _as_result(response: Response, secrets: list[str]) -> dict[str, Any]:
    failed = response.status >= 400
    structured, content = None, []
    if response.media_type.endswith(("/json", "+json")):
        with suppress(Invalid, TooLarge):  # it is passed on as text
            value = secrecy.masked(jsontext.parse_answer(response.body), secrets)
            structured = value if isinstance(value, dict) else {"result": value}
            content = [{"type": "text", "text": jsontext.dumps(value)}]
    if response.body and not content:
        content = [secrecy.masked(_as_content(response), secrets)]
    if failed or not content:
        content.insert(0, {"type": "text", "text": f"HTTP {response.status}"})
    return {"content": content, "structuredContent": structured, "isError": failed}


def _as_content(response: Response) -> dict[str, Any]:
    kind = response.media_type.partition("/")[0]
    if kind in ("image", "audio"):
        return {"type": kind, "data": base64.b64encode(response.body).decode(), "mimeType": response.media_type}
    # Whatever reads as text goes as text, where redaction sees it.
    with suppress(UnicodeError, LookupError):
        text = response.body.decode(response.charset or "utf-8", "replace" if kind == "text" else "strict")
        return {"type": "text", "text": storable(text)}
    blob = base64.b64encode(response.body).decode()
    return {"type": "resource", "resource": {"uri": "cortex:answer", "mimeType": response.media_type, "blob": blob}}
