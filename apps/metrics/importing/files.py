"""Finds a project's files and reads them within limits."""

import os
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

import yaml

from apps.core import documents
from apps.core.errors import Invalid, NotFound, TooLarge
from apps.core.text import storable
from apps.metrics.importing.entries import TWICE, name_of

LARGEST_FILE = 32 * 2**20
MOST_FILES = 50_000
YAML = (".yml", ".yaml")

_NEVER_MODELS = {"node_modules", "venv", "__pycache__", "__MACOSX"}
_PROSE = {"description", "label", "title", "meta", "version"}
_INDENT = re.compile(r"^[ \t]+(?=[^\s#])", re.MULTILINE)


def find(path: Path, suffixes: Container[str], skipped: Container[str] = ()) -> list[Path]:
    """`skipped` are folders directly in the path. Links to folders are not followed."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise NotFound(f"There is no file or folder {path}.")
    found: list[Path] = []
    for parent, folders, names in os.walk(path):
        folder = Path(parent)
        unwanted = {name for name in folders if name in _NEVER_MODELS or (folder == path and name in skipped)}
        folders[:] = [name for name in folders if not name.startswith(".") and name not in unwanted]
        found += [folder / name for name in names if Path(name).suffix.lower() in suffixes and name[0] != "."]
        if len(found) > MOST_FILES:
            raise TooLarge(f"{path} has more than {MOST_FILES:,} files of these kinds. Give the folder of the models.")
    return sorted(found)


def shown(file: Path, path: Path) -> str:
    return storable(file.relative_to(path).as_posix() if path in file.parents else file.name)


def text_of(file: Path) -> str:
    try:
        if not file.is_file():
            raise Invalid("It is not an ordinary file.")
        if file.stat().st_size > LARGEST_FILE:
            raise TooLarge(f"It is larger than {LARGEST_FILE // 2**20} MB.")
        return re.sub(r"\r\n?", "\n", documents.decode(file.read_bytes()))
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.") from None


class _Loader(yaml.CBaseLoader):
    """Every value but null stays as it was typed, since dbt and Cube disagree on what `no` and `1.10` are."""

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in {"", "~", "null"} else storable(node.value)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, value = str(self.construct_object(key_node, True)), self.construct_object(value_node, True)
            if key == "<<":
                for other in value if isinstance(value, list) else [value]:
                    merged = other | merged if isinstance(other, dict) else merged
            elif own.get(key) in (None, value) or key in _PROSE:
                own[key] = value
            elif _are_members(own[key]) and _are_members(value):
                own[key] = own[key] + value
            else:
                own[TWICE] = key
        return merged | own


def _are_members(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) and name_of(one) == one.get("name") for one in value)


def parse(text: str) -> list[Any]:
    """The YAML documents that are not empty."""
    indents = set("".join(_INDENT.findall(text)))
    if indents == {"\t"}:
        text = _INDENT.sub(lambda found: "  " * len(found[0]), text)
    try:
        documents.check_yaml_size(text)
        return [document for document in yaml.load_all(text, _Loader) if document]
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())[:300]
        raise Invalid(f"It is not valid YAML: {cause}.{' It mixes tabs and spaces.' * (len(indents) > 1)}") from None
