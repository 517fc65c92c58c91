"""Parses a configuration file, refusing what plain YAML would silently drop."""

from typing import Any

import yaml

from apps.core.documents import check_yaml_size
from apps.core.errors import Invalid, TooLarge

LARGEST_FILE = 20 * 1024 * 1024


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise Invalid(f"Line {key.start_mark.line + 1}: {key.value!r} is given twice.")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# `no`, `007` and `2024-01-01` are names as often as not. Each field converts the text that it is given.
_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
}


def parse(content: bytes) -> dict[str, Any]:
    if len(content) > LARGEST_FILE:
        raise TooLarge(f"The file is larger than the limit of {LARGEST_FILE // 1024 // 1024} MB.")
    try:
        check_yaml_size(content)
        document = yaml.load(content, _Loader)  # noqa: S506 - a safe loader
    except yaml.reader.ReaderError as error:
        raise Invalid(f"The file is not UTF-8 or UTF-16 text: {error.reason}, at byte {error.position}.") from None
    except ValueError as error:
        raise Invalid(f"A value does not fit its YAML tag: {error}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Invalid(f"Line {line} is not valid YAML: {error.problem} {error.context or ''}".strip() + ".") from None
    if not isinstance(document, dict):
        raise Invalid("The file must be a YAML mapping that starts with `workspace: NAME`.")
    return document
