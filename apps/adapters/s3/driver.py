"""Lists and reads the objects under a bucket's prefix. Its tools are a folder's."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree.ElementTree import Element

from apps.adapters import formats
from apps.adapters.files import entries
from apps.adapters.files.driver import call_tool, list_tools
from apps.adapters.s3 import requests
from apps.connectors.kinds import Document, Link, Listed, Skipped
from apps.core.errors import Denied, UpstreamAuth, UpstreamDown

__all__ = ["call_tool", "list_documents", "list_tools", "read_document"]

KEYS_PER_PAGE = 1000


def list_documents(link: Link) -> Iterator[Listed | Skipped]:
    ending, prefix = entries.marker_ending(link.config.encoding), link.config.prefix
    for page in _pages(link):
        is_escaped = page.findtext("{*}EncodingType") == "url"
        for found in page.iterfind("{*}Contents"):
            key = found.findtext("{*}Key", "")
            key = unquote_plus(key) if is_escaped else key
            path = key.removeprefix(prefix)
            steps = path.split("/")
            if not (key.startswith(prefix) and steps[-1]) or any(step.startswith(entries.HIDDEN) for step in steps):
                continue
            if not formats.is_supported(path):
                yield entries.unsupported(path)
            elif "" in steps:
                yield Skipped(path, "The key has a folder without a name.")
            else:
                yield Listed(path, f"{found.findtext('{*}Size')}:{_revision(found)}{ending}")


def read_document(link: Link, external_id: str) -> Document:
    config = link.config
    key = quote(config.prefix + external_id)
    document = formats.extract(external_id, requests.get(link, f"/{key}"), config.encoding)
    return replace(document, uri=f"s3://{config.bucket}/{key}", read_as=config.access_key_id or "anonymous")


def _revision(found: Element) -> str:
    return found.findtext("{*}ETag", "").strip('"') or found.findtext("{*}LastModified", "")


def _pages(link: Link) -> Iterator[Element]:
    query = {"list-type": "2", "encoding-type": "url", "max-keys": str(KEYS_PER_PAGE), "prefix": link.config.prefix}
    seen = set()
    while True:
        try:
            page = requests.parse(requests.get(link, f"?{urlencode(query, quote_via=quote)}"))
        except Denied:
            raise UpstreamAuth(f"{link.name} does not let Cortex list the bucket {link.config.bucket}.") from None
        if not page.tag.endswith("ListBucketResult"):
            raise UpstreamDown(f"{link.name} did not answer with a list of objects. Is the bucket in its endpoint too?")
        yield page
        if page.findtext("{*}IsTruncated") != "true":
            return
        token = query["continuation-token"] = page.findtext("{*}NextContinuationToken", "")
        if not token or token in seen:
            raise UpstreamDown(f"{link.name} does not say where its list of objects goes on.")
        seen.add(token)
