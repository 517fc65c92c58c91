"""Links: to the web, and to other documents of the same connector."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from apps.graph.extraction.patterns import fields, names
from apps.graph.extraction.patterns.findings import LONGEST_NAME, WORDED, Finding, Named, Page

LONGEST_ADDRESS = 500
ENDINGS = (".md", ".markdown", ".mdx", ".html", ".htm", "/index.md", "/index.html", "/README.md")
"""Those that a site's generator leaves out of a page's address."""
SITE_FOLDERS = {"docs", "pages", "_pages", "content", "site", "wiki"}

_ENDING = re.compile(rf"(?:{'|'.join(map(re.escape, ENDINGS))})\Z")
_URL = re.compile(r"https?://[^\s<>\"'`\[\]()|*]{4,2000}+")
_REFERENCE = re.compile(r"\n\[([^\[\]\n^]{1,100}+)\]:[ \t]++<?([^\s<>]{1,2000}+)")
_WEB = re.compile(
    r"https?://(?:www\.)?(?P<host>[\w-]++(?:\.[\w-]++)++(?::\d++)?)(?P<rest>[/?][^#]*+(?:#[!/].*)?)?(?:#.*)?", re.I
)
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*+:|//|#|\{")
_SAYS_NOTHING = re.compile(r"[a-z]+\Z|(?i:this|these|here|click|link|see|read|learn|more|our|the|an?|it|https?)\b")


class Link(NamedTuple):
    """To another document, which may have any of these addresses."""

    addresses: list[str]
    start: int
    end: int


def findings(page: Page) -> Iterator[Finding]:
    """A link to the front page of a site that has the link's words for its name is a mention of that system."""
    labelled = {target: (words, start, end) for words, target, start, end in reversed(list(_written(page)))}
    for url in _URL.finditer(page.prose) if "/" in page.prose else ():
        if not page.prose.endswith(("](", "]: "), 0, url.start()):
            labelled.setdefault(url[0].rstrip(".,;:!?"), ("", *url.span()))
    for target, (words, start, end) in labelled.items():
        if not (web := _WEB.fullmatch(target)) or len(target) > LONGEST_ADDRESS:
            continue
        host, words = web["host"].lower(), names.plain(words).rstrip(":")
        address = host + (web["rest"] or "").rstrip("/")
        if address == host and names.is_name(words) and _squeezed(words) in (_squeezed(host), host.split(".")[-2]):
            system = names.thing(page.known, words, ["system", "vendor", "customer", "team"])
            yield Finding(page.document, "mentions", system, *page.line_at(start, end), WORDED)
        else:
            is_telling = 3 < len(words) <= LONGEST_NAME and not _SAYS_NOTHING.match(words)
            name = f"{words} ({host})" if is_telling and host not in words else address[:LONGEST_NAME]
            linked = Named("document", name, f"url:{address}")
            yield Finding(page.document, "links_to", linked, start, end)
            yield Finding(linked, "identifier", address, start, end)


def inward(page: Page) -> Iterator[Link]:
    if "]" not in page.prose and page.body_end == len(page.text):
        return
    folders = page.path.split("/")[:-1]
    roots = ["/".join(folders[: depth + 1]) for depth, name in enumerate(folders) if not depth or name in SITE_FOLDERS]
    moved = [("", one.value, one.start, one.end) for one in fields.addresses(page) if one.meaning == "moved to"]
    for _, target, start, end in (*_written(page), *moved):
        if target and not _SCHEME.match(target) and len(target) <= LONGEST_ADDRESS:
            path = unquote(re.split("[#?]", target)[0]).replace("\0", "")
            bases = [] if path.startswith("/") else ["/".join(folders)]
            # A site's templates take `tools/slack/` from its root, and a file's name from the page's folder.
            if path.startswith("/") or not (path.startswith(".") or posixpath.splitext(path)[1]):
                bases += ["", *roots]
            yield Link(sorted({address_of(f"{base}/{path}") for base in bases}), start, end)


def declared(page: Page) -> list[str]:
    """The addresses that its front matter gives it."""
    values = [one.value for one in fields.addresses(page) if one.meaning == "address"]
    return sorted({address_of(path.strip()[:LONGEST_ADDRESS]) for value in values for path in value.split(";")})


def address_of(path: str) -> str:
    """The same for a file and for each way of linking to it."""
    path = posixpath.normpath(f"./{path}")
    return _ENDING.sub("", path)


def _written(page: Page) -> Iterator[tuple[str, str, int, int]]:
    if "]" not in (text := page.prose):
        return
    for link in names.LINK.finditer(text):
        if not text.endswith("!", 0, link.start()):
            yield link[1], link[2], *link.span()
    for link in _REFERENCE.finditer(text):
        yield link[1], link[2], link.start() + 1, link.end()


def _squeezed(name: str) -> str:
    return re.sub(r"\W", "", name).lower()
