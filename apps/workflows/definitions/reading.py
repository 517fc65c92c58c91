"""From a file or a JSON value to a `Definition`, and back."""

import json
import re
from collections.abc import Iterator
from typing import Any, get_args

import pydantic
from pydantic_core import ErrorDetails

from apps.core import documents, handwritten, jsontext
from apps.core.errors import Invalid, TooLarge
from apps.core.text import did_you_mean
from apps.workflows.definitions import flat
from apps.workflows.definitions.problems import MOST_PROBLEMS, Problem
from apps.workflows.format.definition import Definition
from apps.workflows.format.nodes import NODE_TYPES, Node, Part

LARGEST = 512 * 1024

_JSON = re.compile(r'[\s\[]*+(\{\s*+)?["/]')
_LIMITS = ("allowed_tools", "allowed_connectors", "allowed_sources")
_BLANK_LIMIT = "It is blank. Write [] to allow none, or leave it out."
_PLAINLY = {
    "missing": "This is required.",
    "dict_type": "Give names with their values here.",
    "model_type": "Give names with their values here.",
    "list_type": "Give a list here.",
    "string_type": "Give text here. If it looks like a number, put it in quotes.",
}


def parse(content: str | bytes) -> Any:
    """JSON or YAML, whichever it is. Raises `Invalid` or `TooLarge`."""
    if len(content) > 4 * LARGEST:
        raise _too_large()
    text = documents.decode(content) if isinstance(content, bytes) else content.removeprefix("\ufeff")
    return handwritten.load_json(text) if _JSON.match(text) else handwritten.load(text)


def as_document(written: Any, name: str | None = None) -> dict[str, Any]:
    """Plain JSON with `nodes`, which need not be valid. `written` may be text, and may be a flat list of steps.

    `name` counts over the one that is written. Raises `Invalid` or `TooLarge` for what is no definition at all.
    """
    document = parse(written) if isinstance(written, str | bytes) else written
    if isinstance(document, list):
        document = {"steps": document}
    if not isinstance(document, dict):
        raise Invalid("A definition is a mapping with `name` and `nodes`, or a list of steps.")
    try:
        encoded = json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError):
        raise Invalid("A definition holds only text, finite numbers, true, false, null, lists and mappings.") from None
    if len(encoded) > LARGEST:
        raise _too_large()
    document = {key: value for key, value in jsontext.parse_request(encoded).items() if key != "$schema"}
    if name:
        document = {"name": name} | document | {"name": name}
    return flat.expand(_without_blanks(document))


def read(written: Any, name: str | None = None) -> Definition | list[Problem]:
    """Checks each field by itself. `validation.validate` does this, and checks how they fit together."""
    try:
        document = as_document(written, name)
    except (Invalid, TooLarge) as error:
        return [Problem(None, "", error.detail)]
    blank = [Problem(None, key, _BLANK_LIMIT) for key in _LIMITS if document.get(key, []) is None]
    try:
        definition = Definition.model_validate(document)
    except pydantic.ValidationError as error:
        return [*blank, *dict.fromkeys(_problem(document, details) for details in error.errors()[:MOST_PROBLEMS])]
    return blank or definition


def salvage(written: Any, name: str | None, problems: list[Problem]) -> Definition | None:
    """What can be read of a definition with these problems. A node that cannot is there by its id alone."""
    bad_nodes = {problem.node for problem in problems}
    bad_fields = {problem.field.partition(".")[0] for problem in problems if problem.node is None}
    try:
        rest = {key: value for key, value in as_document(written, name).items() if key not in bad_fields}
        nodes = [node for node in rest.get("nodes", ()) if isinstance(node, dict) and isinstance(node.get("id"), str)]
        nodes = [{"id": node["id"], "type": "unread"} if node["id"] in bad_nodes else node for node in nodes]
        return Definition.model_validate({"name": "unnamed"} | rest | {"nodes": nodes})
    except (Invalid, TooLarge, pydantic.ValidationError):
        return None


def as_stored(definition: Definition) -> dict[str, Any]:
    """The owner is the workflow's, and can change without a new version."""
    return definition.model_dump(mode="json", exclude_unset=True, exclude={"owner"})


def is_same(one: Definition, other: Definition) -> bool:
    """Whatever the order of keys, and whether or not defaults are written out."""
    first, second = (jsontext.canonical(each.model_dump(mode="json", exclude={"owner"})) for each in (one, other))
    return first == second


def _too_large() -> TooLarge:
    return TooLarge(f"The definition is larger than the limit of {LARGEST // 1024} KB.")


def _without_blanks(document: dict[str, Any]) -> dict[str, Any]:
    """In YAML, `args:` with nothing after it is null, and counts as left out. A blank limit could mean none or all."""
    kept = {key: value for key, value in document.items() if value is not None or key in _LIMITS}
    for key in ("nodes", "steps"):
        if isinstance(kept.get(key), list):
            kept[key] = [
                {name: value for name, value in node.items() if value is not None or name in ("left", "right")}
                if isinstance(node, dict)
                else node
                for node in kept[key]
            ]
    return kept


def _problem(document: dict[str, Any], error: ErrorDetails) -> Problem:
    path, node = error["loc"], None
    owner: type[Part] = Definition
    if path[:1] == ("nodes",) and len(path) > 1:
        written = document["nodes"][path[1]]
        written = written if isinstance(written, dict) else {}
        node = written["id"] if isinstance(written.get("id"), str) and written["id"] else f"#{int(path[1]) + 1}"
        path, owner = path[2:], NODE_TYPES.get(str(written.get("type")), Node)
    return Problem(node, ".".join(map(str, path)), _message(error, owner, path))


def _message(error: ErrorDetails, owner: type[Part], path: tuple[int | str, ...]) -> str:
    if error["type"] == "extra_forbidden":
        known = _fields_at(owner, path[:-1])
        return "There is no such field." + (did_you_mean(str(path[-1]), known) or f" There are: {', '.join(known)}.")
    if path == ("op",) and not str(error["input"]).strip():
        return 'YAML reads a bare > as the start of a text. Put it in quotes, as op: ">".'
    if error["type"] == "string_pattern_mismatch":
        if "\x00" in error["input"]:
            return "It must not contain the NUL character."
        if "@" in error["ctx"]["pattern"]:
            return "Use letters, digits and the signs _ - . @ +, and start with a letter or digit."
        return "A node's id has letters, digits, _ and -, and starts with a letter."
    return _PLAINLY.get(error["type"]) or error["msg"].removeprefix("Value error, ").rstrip(".") + "."


def _fields_at(owner: type[Part], path: tuple[int | str, ...]) -> list[str]:
    for name in path:
        if isinstance(name, str):
            owner = next(_parts_in(owner.model_fields[name].annotation))
    return [field.alias or name for name, field in owner.model_fields.items()]


def _parts_in(annotation: Any) -> Iterator[type[Part]]:
    if isinstance(annotation, type) and issubclass(annotation, Part):
        yield annotation
    for argument in get_args(annotation):
        yield from _parts_in(argument)
