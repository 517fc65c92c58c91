"""The parts of a model in words, for those who review it."""

from typing import Any

from apps.metrics.semantic import format as written


def constraint(rule: written.RowConstraint) -> str:
    who = f"Members of {' or '.join(rule.groups)} see" if rule.groups else "Every reader sees"
    held = "one of their groups" if rule.attribute == "groups" else f"their attribute {rule.attribute}"
    tests = [*rule.filter, *([f"{rule.field} is {held}"] if rule.field else [])]
    return f"{who} the rows where {' and '.join(tests)}." if tests else f"{who} all rows."


def value(given: Any) -> str:
    if given in (None, "", [], {}):
        return "none"
    if isinstance(given, dict):
        told = {key: one for key, one in given.items() if one not in (None, "", [], {})}
        return "; ".join(f"{key}: {value(one)}" for key, one in told.items())
    return ", ".join(map(value, given)) if isinstance(given, list) else " ".join(str(given).split())
