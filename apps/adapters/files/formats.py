"""A file's title and text."""

import re
from pathlib import Path

import charset_normalizer
import frontmatter
import yaml

from apps.core.errors import Invalid

MARKDOWN = {".md", ".markdown"}
PLAIN = {".txt", ".text"}

_OPENING_HEADING = re.compile(r"\s*+#{1,6}[ \t]++(.+)")


def is_supported(path: Path) -> bool:
    return path.suffix.lower() in MARKDOWN | PLAIN


def extract(path: Path, content: bytes) -> tuple[str, str]:
    decoded = charset_normalizer.from_bytes(content).best()
    if decoded is None:
        raise Invalid("It is not text in any known encoding.")
    text = re.sub(r"\r\n?", "\n", str(decoded)).strip()
    if not text:
        raise Invalid("It is empty.")
    title, text = _read_markdown(text) if path.suffix.lower() in MARKDOWN else ("", text)
    return " ".join(title.split()) or path.stem, text


def _read_markdown(text: str) -> tuple[str, str]:
    try:
        fields, body = frontmatter.parse(text, handler=frontmatter.YAMLHandler())
    except (yaml.YAMLError, ValueError, RecursionError):
        fields, body = {}, text
    if not text.startswith("---") or not fields or not body:
        body = text  # a rule across the page, or front matter that is all there is
    if isinstance(title := fields.get("title"), str | int) and text.startswith("---"):
        return str(title), body
    heading = _OPENING_HEADING.match(body)
    return (heading[1].strip("# \t") if heading else ""), body
