"""A Markdown page's title and text."""

import re

import frontmatter
import yaml

_OPENING_HEADING = re.compile(r"\s*+#{1,6}[^\S\n]++(.+)")


def read(text: str) -> tuple[str, str]:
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
