"""JSON and YAML files that come from outside, read as plain JSON values within stated limits."""

import json
import re
from typing import Any

import pydantic_core
import yaml

from apps.core.errors import Invalid, TooLarge

DEEPEST = 64
MOST_VALUES = 2_000_000

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")


class Loader(yaml.CSafeLoader):
    """YAML 1.2, in which `no`, `12:30` and `2024-01-01` are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]{0,99})",
    "float": r"[-+]?(?:[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[0-9]+[eE][-+]?[0-9]{1,2})",
    "merge": r"<<",
}.items():
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def decode(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise Invalid(f"It is not UTF-8 or UTF-16 text, at byte {error.start}. Save it as UTF-8.") from None


def parse_json(text: str) -> Any:
    """With the comments and trailing commas that editors allow."""
    try:
        return pydantic_core.from_json(plain_json(text), allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise Invalid(f"It is not valid JSON: {error}.") from None


def plain_json(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", text)
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    return text


def parse_yaml(text: str) -> Any:
    try:
        check_yaml_size(text)
        return pydantic_core.to_jsonable_python(yaml.load(text, Loader))  # noqa: S506 - a safe loader
    except (yaml.YAMLError, ValueError) as error:
        raise Invalid(f"It is not valid YAML: {' '.join(str(error).split())[:300]}.") from None


def check_yaml_size(text: str | bytes) -> None:
    """Counts each alias as what it stands for, before anything is built."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, count_before = opened.pop()
            sizes[anchor] = count - count_before
        elif isinstance(event, yaml.AliasEvent):
            count += MOST_VALUES if event.anchor in dict(opened) else sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        count += 1
        if count > MOST_VALUES or len(opened) > DEEPEST:
            raise TooLarge(f"It has more than {MOST_VALUES:,} values, or is nested deeper than {DEEPEST} levels.")
