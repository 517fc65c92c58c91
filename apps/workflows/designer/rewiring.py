"""Changes to a draft that reach beyond one node. Each alters the draft that it is given."""

import json
import re
from itertools import count
from typing import Any

from apps.workflows.designer.schemas import as_object
from apps.workflows.drawing.outline import as_list, edge_fields, kind_of, nodes_of

Draft = dict[str, Any]
_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)*+\}\}", re.DOTALL)


def add(draft: Draft, kind: str, after: str | None, edge: str) -> str:
    """Puts a new node on that edge of `after`, before what the edge led to. Returns its id."""
    nodes = draft["nodes"] = as_list(draft.get("nodes"))
    node: Draft = {"id": _free_id(draft, kind), "type": kind}
    added = [node]
    if "join" in edge_fields(node):
        added.append({"id": _free_id(draft, "join"), "type": "join"})
        node["join"] = added[1]["id"]

    source, onward = next((one for one in nodes if as_object(one).get("id") == after), None), None
    if isinstance(source, dict) and edge == "branches":
        onward, source[edge] = source.get("join"), [*as_list(source.get(edge)), node["id"]]
    elif isinstance(source, dict) and edge in edge_fields(source):
        onward, source[edge] = source.get(edge), node["id"]
    if onward and (way_on := _way_on(added[-1])):
        added[-1][way_on] = onward
    place = nodes.index(source) + 1 if source else len(nodes)
    nodes[place:place] = added
    return str(node["id"])


def remove(draft: Draft, name: str) -> None:
    """What led to the node leads to what came after it."""
    node = nodes_of(draft).get(name, {})
    draft["nodes"] = [one for one in as_list(draft.get("nodes")) if one is not node]
    onward = node.get(_way_on(node) or "")
    if name not in nodes_of(draft):
        _redirect(draft, name, onward if isinstance(onward, str) and onward != name else None, is_renaming=False)


def follow_renaming(draft: Draft, old: str, new: str) -> None:
    """In edges, expressions and tests."""
    _redirect(draft, old, new, is_renaming=True)
    mention = re.compile(
        rf"""'[^']*'|(?<![\w."])((?:steps|errors)\s*\.\s*)(?:{re.escape(old)}(?!\w)|"{re.escape(old)}")"""
    )

    def renamed(expression: re.Match[str]) -> str:
        return mention.sub(lambda found: found[1] + in_expression(new) if found[1] else found[0], expression[0])

    def rewritten(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rewritten(item) for key, item in value.items()}
        if isinstance(value, list):
            return [rewritten(item) for item in value]
        return _EXPRESSION.sub(renamed, value) if isinstance(value, str) else value

    draft["nodes"] = rewritten(draft["nodes"])
    for test in map(as_object, as_list(draft.get("tests"))):
        if old in as_object(test.get("approvals")):
            test["approvals"][new] = test["approvals"].pop(old)
        if isinstance(path := as_object(test.get("expect")).get("path"), list):
            path[:] = [new if one == old else one for one in path]


def in_expression(name: str) -> str:
    return name if name.isidentifier() and name.isascii() else json.dumps(name)


def _redirect(draft: Draft, old: str, new: str | None, *, is_renaming: bool) -> None:
    for node in map(as_object, draft["nodes"]):
        for edge in edge_fields(node):
            if isinstance(node.get(edge), list):
                led = [new if one == old else one for one in node[edge]]
                node[edge] = [one for one in led if one and (is_renaming or one != node.get("join"))]
            elif node.get(edge) == old and new and (is_renaming or edge != "join"):
                node[edge] = new
            elif node.get(edge) == old:
                del node[edge]


def _way_on(node: Any) -> str | None:
    return next((edge for edge in ("next", "then", "join") if edge in kind_of(node).edge_fields), None)


def _free_id(draft: Draft, kind: str) -> str:
    taken = nodes_of(draft)
    return next(name for number in count(1) if (name := kind if number == 1 else f"{kind}_{number}") not in taken)
