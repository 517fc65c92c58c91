"""Joins two people's edits of one part of a draft."""

from typing import Any

from apps.workflows.designer.controls import ABSENT
from apps.workflows.designer.differences import Change, is_same


def merge(base: Any, mine: Any, theirs: Any, path: str = "") -> tuple[Any, list[Change]]:
    """Field by field. Where both changed one, mine is taken, and listed as a change from theirs."""
    if is_same(mine, base) or is_same(mine, theirs):
        return theirs, []
    if is_same(theirs, base):
        return mine, []
    base = {} if base is ABSENT else base
    if not all(isinstance(side, dict) for side in (base, mine, theirs)):
        return mine, [Change(path, theirs, mine)]
    merged, clashes = {}, []
    for key in mine | theirs:
        sides = [side.get(key, ABSENT) for side in (base, mine, theirs)]
        value, more = merge(sides[0], sides[1], sides[2], f"{path}.{key}" if path else key)
        clashes += more
        if value is not ABSENT:
            merged[key] = value
    return merged, clashes
