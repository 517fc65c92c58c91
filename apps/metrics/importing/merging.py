"""Adds an import to the model that was there before."""

from apps.metrics.importing.drafts import Draft
from apps.metrics.semantic import format as written
from apps.metrics.semantic.members import level

_Sensitive = written.Table | written.Dimension | written.Measure | written.Metric


def add_earlier(draft: Draft) -> None:
    """What the project names replaces what was there, but keeps the protection that it had been given."""
    for table in draft.earlier.tables:
        if newer := draft.tables.get(table.name.lower()):
            _protect_table(newer, table)
        elif f"tables.{table.name}".lower() not in draft.files:
            draft.add_table(table.model_copy(deep=True))
    for metric in draft.earlier.metrics:
        if replacement := draft.metrics.get(metric.name.lower()):
            _protect_metric(replacement, metric)
        elif _is_untouched(draft, "metrics", metric.name):
            draft.add_metric(metric, _made_from(metric, draft.earlier))
    for alias, target in draft.earlier.aliases.items():
        if _is_untouched(draft, "aliases", alias):
            draft.aliases.setdefault(alias, target)


def _is_untouched(draft: Draft, section: str, name: str) -> bool:
    """A cube or view that is imported again brings all its members with it."""
    owner, dot, _ = name.lower().partition(".")
    places = [f"{section}.{name.lower()}", *([f"tables.{owner}", f"views.{owner}"] if dot else [])]
    return not any(place in draft.files for place in places)


def _made_from(metric: written.Metric, model: written.SemanticModel) -> list[str]:
    inputs = [*metric.inputs, metric.numerator, metric.denominator, metric.input, metric.base, metric.converted]
    names = {given.name.lower() for given in inputs if given} - {metric.name.lower()}
    return [other.name for other in model.metrics if other.name.lower() in names] if names else []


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
