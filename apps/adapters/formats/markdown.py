"""Markdown as it is written, less its comments, scripts and Liquid tags, and the settings in its front matter."""

import re

import yaml

from apps.adapters.formats import properties
from apps.adapters.formats.decoding import decode
from apps.adapters.formats.draft import Draft, one_line

_FRONT_MATTER = re.compile(r"---[ \t]*+\n(.{0,20000}?)\n---[ \t]*+(?:\n|\Z)", re.DOTALL)

# What is opened and never closed is matched to the end, so that no pattern scans the rest of the text twice.
_FENCED = r"\n[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*+\n)|~{3,}+)(?s:.*?)(?:\n[ \t]*+(?P=fence)[`~]*+|\Z)"
_HEADING = re.compile(
    rf"{_FENCED}|\n {{0,3}}(?:(?P<level>#{{1,6}})[^\S\n]++(?P<words>.+)|(?P<underline>={{3,}}+|-{{3,}}+)[ \t]*+(?=\n))"
)
_UNSEEN = re.compile(
    rf"{_FENCED}|`[^`\n]++`"
    r"|<!--(?s:.*?)(?:(?P<comment>-->)|\Z)"
    r"|<(?P<code>script|style)[\s>](?s:.*?)(?:(?P<script></(?P=code)>)|\Z)"
    r"|\{%-?\s*+comment\s*+-?%\}(?s:.*?)(?:(?P<remark>\{%-?\s*+endcomment\s*+-?%\})|\Z)"
    r"|\{%-?\s*+raw\s*+-?%\}(?P<raw>(?s:.*?))(?:\{%-?\s*+endraw\s*+-?%\}|\Z)"
    r"|\{%(?P<tag>(?:[^%{]|%(?!\})|\{(?!%))++)%\}"
)
_QUOTED = re.compile(r'"([^"]*+)"')
_ASSET = re.compile(r"\S+\.(?:html|md|liquid|njk|png|jpe?g|gif|svg)")
_LINK = re.compile(r"\[([^\[\]]*+)\]\([^()]*+\)")


def read(content: bytes, encoding: str) -> Draft:
    draft = Draft()
    stated, text = _split_front_matter(decode(content, encoding).strip())
    if any(opening in text for opening in ("<!--", "{%", "<script", "<style")):
        text = _UNSEEN.sub(_what_is_seen, f"\n{text}")
    draft.add(text)
    draft.stated_title = one_line(" ".join(stated.get("title", ())))
    _mark_headings(draft)
    if not draft.places:
        draft.offer_opening_line()
    if stated:
        properties.append(draft, stated)
    return draft


def _split_front_matter(text: str) -> tuple[dict[str, list[str]], str]:
    """Each key with its value, or the plain items of its list."""
    if not (block := _FRONT_MATTER.match(text)):
        return {}, text
    # Events, not values: building deeply nested values overflows the parser's stack.
    try:
        events = list(yaml.parse(block[1], yaml.CBaseLoader))
    except yaml.YAMLError:
        return {}, text
    if not any(isinstance(event, yaml.MappingStartEvent) for event in events[2:3]):
        return {}, text  # a rule across the page
    depth, is_list, top = 0, False, list[list[str]]()
    for event in events:
        if depth == 1 and isinstance(event, yaml.NodeEvent):
            is_list = isinstance(event, yaml.SequenceStartEvent)
            top.append([])
        if isinstance(event, yaml.ScalarEvent) and depth == 1 + is_list:
            top[-1].append(event.value)
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
    return dict(zip(map("".join, top[::2]), top[1::2], strict=False)), text[block.end() :]


def _what_is_seen(found: re.Match[str]) -> str:
    if found["comment"] or found["script"] or found["remark"]:
        return ""
    if found["tag"]:  # its quoted arguments are what the built page shows: an address, a name or a notice
        return " ".join(words for words in _QUOTED.findall(found["tag"]) if not _ASSET.fullmatch(words))
    return found[0] if found["raw"] is None else found["raw"]


def _mark_headings(draft: Draft) -> None:
    text = f"\n{draft.text}\n"  # so a match begins at the offset that its line has in the draft
    for found in _HEADING.finditer(text):
        start = found.start()
        if found["words"]:
            words, names_page = found["words"], found["level"] == "#" or start == 0
            if (unclosed := words.rstrip().rstrip("#")).endswith(" "):
                words = unclosed
        elif found["underline"] and (start := text.rfind("\n", 0, start)) >= 0:
            words, names_page = text[start + 1 : found.start()], found["underline"][0] == "="
            if not words[:1].isalnum():
                continue  # a rule across the page
        else:
            continue
        if words := _LINK.sub(r"\1", words).strip("* \t"):
            draft.mark(start, words)
            if names_page and not draft.first_heading:
                draft.first_heading = draft.places[-1][1]
