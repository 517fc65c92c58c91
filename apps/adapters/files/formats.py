"""A file's title and text."""

import re
from pathlib import Path

import charset_normalizer
import frontmatter
import yaml

from apps.core.errors import Invalid

MARKDOWN = {".md", ".markdown"}
PLAIN = {".txt", ".text"}

_OPENING_HEADING = re.compile(r"\s*+#{1,6}[^\S\n]++(.+)")


def is_supported(path: Path) -> bool:
    return path.suffix.lower() in MARKDOWN | PLAIN


def extract(path: Path, content: bytes, encoding: str) -> tuple[str, str]:
    """`encoding` is for what is not Unicode. Guessing among all the old ones garbles short texts silently."""
    decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32", encoding]).best()
    if decoded is None:
        raise Invalid(f"It is not text in Unicode or in the connector's encoding, {encoding}.")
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
