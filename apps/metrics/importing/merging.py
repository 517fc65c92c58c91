"""Adds an import to the model that was there before."""

import re

from apps.metrics.importing.drafts import Draft, Remark
from apps.metrics.semantic import format as written
from apps.metrics.semantic.members import level

_Sensitive = written.Table | written.Dimension | written.Measure | written.Metric


def add_earlier(draft: Draft, keeps_others: bool) -> None:
    """What the project names replaces what was there, but keeps the protection that it had been given."""
    for table in draft.earlier.tables:
        if newer := draft.tables.get(table.name.lower()):
            if newer.row_constraints and table.row_constraints not in ([], newer.row_constraints):
                note = "Its access policy replaces the row constraints that it had."
                draft.notes.append(Remark(draft.files[f"tables.{table.name}".lower()], table.name, note))
            _protect_table(newer, table)
        elif keeps_others and f"tables.{table.name}".lower() not in draft.files:
            draft.add_table(table.model_copy(deep=True))
    names = {metric.name.lower() for metric in draft.earlier.metrics}
    for metric in draft.earlier.metrics:
        if replacement := draft.metrics.get(metric.name.lower()):
            _protect_metric(replacement, metric)
        elif keeps_others and _is_untouched(draft, "metrics", metric.name):
            draft.add_metric(metric, _made_from(metric) & names)
    for alias, target in draft.earlier.aliases.items():
        if keeps_others and _is_untouched(draft, "aliases", alias):
            draft.aliases.setdefault(alias, target)


def _is_untouched(draft: Draft, section: str, name: str) -> bool:
    """A cube or view that is imported again brings all its members with it."""
    owner, dot, _ = name.lower().partition(".")
    places = [f"{section}.{name.lower()}", *([f"tables.{owner}", f"views.{owner}"] if dot else [])]
    return not any(place in draft.files for place in places)


def _made_from(metric: written.Metric) -> set[str]:
    """Names that may be those of other metrics."""
    given = [*metric.inputs, metric.numerator, metric.denominator, metric.input, metric.base, metric.converted]
    words = re.findall(r"[\w.]+", metric.expr.lower()) if metric.expr and metric.type == "derived" else []
    names = set(words) - {one.alias.lower() for one in given if one and one.alias}
    return (names | {one.name.lower() for one in given if one}) - {metric.name.lower()}


def _protect_table(newer: written.Table, older: written.Table) -> None:
    _keep_sensitivity(newer, older)
    newer.column_sensitivity = older.column_sensitivity
    newer.row_constraints = newer.row_constraints or older.row_constraints
    for section in ("dimensions", "measures"):
        before = {member.name.lower(): member for member in getattr(older, section)}
        for member in getattr(newer, section):
            _keep_sensitivity(member, before.get(member.name.lower(), member))


def _protect_metric(newer: written.Metric, older: written.Metric) -> None:
    _keep_sensitivity(newer, older)
    newer.owners = newer.owners or older.owners
    newer.allowed_dimensions, newer.allowed_filters = older.allowed_dimensions, older.allowed_filters


def _keep_sensitivity(newer: _Sensitive, older: _Sensitive) -> None:
    newer.sensitivity = max(newer.sensitivity, older.sensitivity, key=level)
