"""How one definition differs from another, by node and field."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from apps.workflows.designer.controls import ABSENT
from apps.workflows.designer.schemas import as_object
from apps.workflows.drawing.outline import nodes_of
from apps.workflows.drawing.picture import Note, Picture, Tone
from apps.workflows.drawing.workflow import draw, draw_over

TONES: dict[str, Tone] = {"added": "good", "changed": "wait", "removed": "bad"}


class Change(NamedTuple):
    field: str
    before: Any
    after: Any

    @property
    def was_set(self) -> bool:
        return self.before is not ABSENT

    @property
    def is_set(self) -> bool:
        return self.after is not ABSENT


class Difference(NamedTuple):
    node: str | None
    """None for the workflow's own fields."""
    verb: str
    changes: list[Change]

    @property
    def tone(self) -> Tone:
        return TONES[self.verb]

    @property
    def fields(self) -> dict[str, Any]:
        """Of what is only on one side."""
        return {change.field: change.after if change.is_set else change.before for change in self.changes}


def between(before: Any, after: Any) -> list[Difference]:
    old, new = nodes_of(before), nodes_of(after)
    found = [Difference(None, "changed", list(changes(_own(before), _own(after))))]
    for name in new | old:
        verb = "added" if name not in old else "removed" if name not in new else "changed"
        was, now = ({"id": name, **nodes.get(name, {})} for nodes in (old, new))
        found.append(Difference(name, verb, list(changes(was, now))))
    return [difference for difference in found if difference.changes]


def drawn(before: Any, after: Any, differences: list[Difference]) -> Picture:
    notes = {one.node: Note(one.verb, one.tone) for one in differences if one.node}
    if not before:
        return draw(after, link=lambda name: f"#difference-{name}")
    return draw_over(before, after, notes, link=lambda name: f"#difference-{name}" if name in notes else "")


def changes(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    if is_same(before, after):
        return
    old, new = _by_name(before), _by_name(after)
    inner: list[Change] = []
    if old is not None and new is not None:
        for key in new | old:
            inner += changes(old.get(key, ABSENT), new.get(key, ABSENT), f"{path}.{key}" if path else key)
    yield from inner or [Change(path, before, after)]


def is_same(one: Any, other: Any) -> bool:
    """Unlike `==`, it tells 1 from true."""
    if one is ABSENT or other is ABSENT:
        return one is other
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _own(definition: Any) -> dict[str, Any]:
    own = {key: value for key, value in as_object(definition).items() if key != "nodes"}
    first = next(iter(nodes_of(definition)), None)
    return own | ({"begins at": first} if first else {})


def _by_name(value: Any) -> dict[str, Any] | None:
    """An object, or a list of things with names of their own, such as tests."""
    if isinstance(value, list):
        named = {item["name"]: item for item in value if isinstance(as_object(item).get("name"), str)}
        return named if len(named) == len(value) else None
    return value if isinstance(value, dict) else None
