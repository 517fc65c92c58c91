"""Signed requests to a bucket.

botocore only signs. Its client would look for the machine's own credentials, and open sockets that nothing checks.
"""

import asyncio
from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

import aiohttp
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from yarl import URL

from apps.adapters.files import entries
from apps.adapters.sending import Outgoing, Sender
from apps.connectors import backoff
from apps.connectors.kinds import Link
from apps.core.concurrency import loop_resource, wait_for
from apps.core.errors import CortexError, Denied, OutcomeUnknown, RateLimited, TooLarge, UpstreamAuth, UpstreamDown

SECONDS = 300
THROTTLED = {"SlowDown", "RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequests"}
BAD_KEY = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "RequestTimeTooSkewed"}
WRONG_REGION = {"PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"}


class _Reply(NamedTuple):
    status: int
    body: bytes


def get(link: Link, path: str) -> bytes:
    """`path` follows the bucket's address, and is escaped already."""
    url = link.config.bucket_url + path
    reply = wait_for(_send(link, Outgoing("GET", URL(url, encoded=True), _signature(link, url))))
    if isinstance(reply, TooLarge):
        raise reply
    if reply.status != 200:
        raise _failure(link, reply)
    return reply.body


def parse(body: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(body)  # noqa: S314 - expat bounds entities, and fetches none
    except (ElementTree.ParseError, ValueError, LookupError):
        raise UpstreamDown("The endpoint's answer is not that of an S3 store.") from None


def _signature(link: Link, url: str) -> dict[str, str]:
    key_id, secret = link.config.access_key_id, link.secret.reveal() if link.secret else ""
    if not (key_id or link.secret):
        return {}
    if not (key_id and secret):
        raise UpstreamAuth(f"{link.name} needs both an access key ID and a secret with the secret key, or neither.")
    request = AWSRequest("GET", url)
    S3SigV4Auth(Credentials(key_id, secret), "s3", link.config.region).add_auth(request)
    return dict(request.headers)


async def _send(link: Link, request: Outgoing) -> _Reply | TooLarge:
    sender = loop_resource(("s3", link.connector_id, link.trusted), lambda: Sender(link))
    try:
        return await asyncio.wait_for(sender.send(request, _receive), SECONDS)
    except TimeoutError:
        raise UpstreamDown(f"{link.name} did not answer within {SECONDS} s.") from None
    except (OutcomeUnknown, Denied) as failure:  # neither says anything of the object
        raise UpstreamDown(failure.detail) from None


async def _receive(response: aiohttp.ClientResponse) -> _Reply | TooLarge:
    body = bytearray()
    try:
        entries.check_size(response.content_length or 0)
        async for part in response.content.iter_any():
            body += part
            entries.check_size(len(body))
    except TooLarge as refusal:
        return refusal
    return _Reply(response.status, bytes(body))


def _failure(link: Link, reply: _Reply) -> CortexError:
    """From the error's code alone, since its message may repeat the request."""
    code = ""
    with suppress(UpstreamDown):
        code = parse(reply.body).findtext("{*}Code", "")
    code = code if code.isalnum() and len(code) < 60 else f"HTTP {reply.status}"
    if code in THROTTLED:
        return RateLimited(f"{link.name} asks Cortex to slow down.", retry_after=backoff.USUAL_SECONDS)
    if code in BAD_KEY:
        return UpstreamAuth(f"{link.name} refused Cortex's access key ({code}).")
    if code in WRONG_REGION:
        return UpstreamDown(f"The bucket {link.config.bucket} is not in the region {link.config.region}.")
    if code == "NoSuchBucket":
        return UpstreamDown(f"There is no bucket named {link.config.bucket}.")
    if code == "InvalidObjectState":
        return UpstreamDown("It is archived, and must be restored before it can be read.").of_one_call()
    if reply.status == 403:
        return Denied(f"{link.name} does not let Cortex read it ({code}).")
    failure = UpstreamDown(f"{link.name} answered with an error ({code}).")
    return failure.of_one_call() if reply.status in (400, 404) else failure
