"""What can be told of a definition's nodes without trusting it: a draft may hold anything."""

from collections.abc import Mapping
from typing import Any

from apps.workflows.format.nodes import NODE_TYPES, Node, Unknown

Written = Mapping[str, Any]


def nodes_of(definition: Any) -> dict[str, Written]:
    """By id, the first of each, with the one where a run begins first."""
    listed = definition.get("nodes") if isinstance(definition, dict) else None
    named = [node for node in as_list(listed) if isinstance(node, dict) and isinstance(node.get("id"), str)]
    found: dict[str, Written] = {}
    for node in sorted(named, key=lambda node: node.get("type") != "trigger"):
        found.setdefault(node["id"], node)
    return found


def kind_of(node: Written) -> type[Node]:
    return NODE_TYPES.get(str(node.get("type")), Unknown)


def edge_fields(node: Written) -> list[str]:
    return [name.rstrip("_") for name in (*kind_of(node).edge_fields, "on_error")]


def edges_of(node: Written) -> list[tuple[str, str]]:
    """The field, and the id that it names."""
    return [(name, one) for name in edge_fields(node) for one in as_list(node.get(name)) if isinstance(one, str)]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
