"""HTML, as the text that a browser shows."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from apps.adapters.formats.decoding import decode
from apps.adapters.formats.draft import MOST_LINKS, Draft, as_table, one_line, tidy

UNSEEN = {"script", "style", "template", "noscript", "svg", "iframe", "object", "noembed", "noframes", "title"}
HEADINGS = {f"h{level}": level for level in range(1, 7)}
BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main", "nav", "ol"),
    *("option", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul", *HEADINGS),
}
WIDEST_SPAN = 64

_DECLARED = re.compile(rb"""<(?:meta|\?xml)\s[^<>]*?(?:charset|encoding)\s*=\s*["']?(?!utf-?(?:16|32))([\w-]+)""", re.I)
_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*0(?![.\d]))", re.I)


def read(content: bytes, encoding: str, declared: str = "") -> Draft:
    """`declared` is the charset of the message that carries the page, which overrides the page's own."""
    if not declared and (own := _DECLARED.search(content, 0, 4096)):
        declared = own[1].decode()
    page, draft = LexborHTMLParser(decode(content, encoding, declared)), Draft()
    if title := page.css_first("head > title"):
        draft.offer_title(title.text())
    if page.body:
        _Flow(draft).fill(page.body)
        anchors = filter(_is_shown, page.body.css("a[href]")[:MOST_LINKS])
        draft.links = [(_words(anchor), anchor.attributes["href"] or "") for anchor in anchors]
    return draft


class _Flow:
    """Gathers inline text, and hands it to the draft where a block ends."""

    def __init__(self, draft: Draft, *, is_plain: bool = False) -> None:
        self.draft, self.is_plain = draft, is_plain
        self.pieces: list[str] = []
        self.bullet = ""

    def fill(self, parent: LexborNode) -> None:
        self._children(parent)
        self._end_block()

    def _children(self, parent: LexborNode) -> None:
        for node in parent.iter(include_text=True):
            if node.is_text_node:
                self.pieces.append((node.text_content or "").replace("\n", " "))
            elif not _is_seen(node):
                continue
            elif node.tag == "br":
                self.pieces.append("\n")
            elif node.tag in BLOCKS:
                self._end_block()
                self._block(node)
            else:
                self._children(node)

    def _block(self, node: LexborNode) -> None:
        if self.is_plain:
            self.fill(node)
        elif node.tag in HEADINGS:
            self.draft.heading(HEADINGS[node.tag], _words(node))
        elif node.tag == "pre":
            self.draft.add(_verbatim(node))
        elif node.tag == "table" and not _is_for_layout(node):
            parts = _seen_children(node)
            self.draft.add(" ".join(_words(part) for part in parts if part.tag == "caption"))
            rows = [row for part in parts if part.tag != "caption" for row in _seen_children(part)]
            self.draft.add(as_table(tidy(map(_cells, rows))))
        elif node.tag == "li":
            self.bullet = "- "
            self.fill(node)
            self.bullet = ""
        else:
            self.fill(node)

    def _end_block(self) -> None:
        if text := "".join(self.pieces).strip():
            self.draft.add(self.bullet + "\n".join(map(one_line, text.split("\n"))))
            self.bullet = ""
        self.pieces.clear()


def _is_seen(node: LexborNode) -> bool:
    if not node.is_element_node or node.tag in UNSEEN:
        return False
    attributes = node.attributes
    return "hidden" not in attributes and not _HIDING_STYLE.search(attributes.get("style") or "")


def _is_shown(node: LexborNode) -> bool:
    while node.tag != "body" and _is_seen(node) and node.parent:
        node = node.parent
    return node.tag == "body"


def _seen_children(parent: LexborNode) -> list[LexborNode]:
    return list(filter(_is_seen, parent.iter()))


def _is_for_layout(table: LexborNode) -> bool:
    has_structure = any(part.css_first("table, h1, h2, h3") for part in table.iter())
    return has_structure or table.attributes.get("role") == "presentation"


def _cells(row: LexborNode) -> list[str]:
    cells = []
    for cell in _seen_children(row):
        span = cell.attributes.get("colspan") or ""
        cells += [_words(cell)] + [""] * (min(int(span[:4]), WIDEST_SPAN) - 1 if span.isdecimal() else 0)
    return cells


def _words(node: LexborNode) -> str:
    _Flow(draft := Draft(), is_plain=True).fill(node)
    return draft.text


def _verbatim(node: LexborNode) -> str:
    if node.is_text_node:
        return node.text_content or ""
    if not _is_seen(node):
        return ""
    return "\n" if node.tag == "br" else "".join([_verbatim(child) for child in node.iter(include_text=True)])
