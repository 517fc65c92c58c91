"""Leaves out what the model's checks refuse, and then what needed it, until the rest stands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid
from apps.metrics.importing import catalog, merging
from apps.metrics.importing.drafts import Draft, Remark, called
from apps.metrics.semantic import Prepared, Problem, SemanticModel, read_model
from apps.metrics.semantic import format as written

EARLIER = "(the stored model)"

_UNKNOWN = re.compile(r"(?:[Nn]o (?:dimension|table|measure|metric|join to)[a-z ]*) '([\w.]+)'")


@dataclass(frozen=True, slots=True)
class Imported:
    model: SemanticModel
    tables: list[str]
    metrics: list[str]
    """Like `tables`, those that this import brought."""
    kept: list[str]
    """The metrics that stay from before."""
    is_empty: bool
    left_out: list[Remark]
    notes: list[Remark]
    """On what was imported."""


def settle(draft: Draft, warehouse: catalog.Warehouse, replaces: bool) -> Imported:
    for name, table in list(draft.tables.items()) if warehouse.tables else []:
        try:
            draft.notes += [Remark(_file(draft, name), table.name, note) for note in catalog.locate(table, warehouse)]
        except Invalid as error:
            _drop(draft, Problem(f"tables.{name}", error.detail))
    # A mistaken path must not empty the model.
    merging.add_earlier(draft, keeps_others=not (replaces and draft.tables))
    while True:
        while unmet := list(_unmet(draft)):
            for problem in unmet:
                _drop(draft, problem)
        prepared = Prepared(_model(draft), warehouse.dialect, warehouse.column_types)
        problems = prepared.problems or list(catalog.missing_columns(prepared))
        dropped = [_drop(draft, problem) for problem in problems or _dangling(draft, prepared)]
        if dropped and not any(dropped):
            raise Invalid(f"The model cannot be used. {problems[0].member}: {problems[0].message}")
        dropped = dropped or [_drop(draft, problem) for problem in catalog.refused(prepared, warehouse)]
        if not any(dropped):
            break
    tables = [table.name for name, table in draft.tables.items() if f"tables.{name}" in draft.files]
    metrics = [metric.name for name, metric in draft.metrics.items() if f"metrics.{name}" in draft.files]
    return Imported(
        prepared.model,
        tables,
        metrics,
        [metric.name for name, metric in draft.metrics.items() if f"metrics.{name}" not in draft.files],
        not (tables or metrics or any(f"aliases.{alias.lower()}" in draft.files for alias in draft.aliases)),
        sorted(dict.fromkeys(draft.left_out), key=lambda remark: remark.file),
        list(dict.fromkeys(draft.notes)),
    )


def _model(draft: Draft) -> SemanticModel:
    """In order of name, so that the order of imports does not make a new version."""
    members = {
        "tables": [draft.tables[name] for name in sorted(draft.tables)],
        "metrics": [draft.metrics[name] for name in sorted(draft.metrics)],
        "aliases": draft.aliases,
    }
    return read_model(draft.earlier.model_dump(exclude=set(members), exclude_defaults=True) | members)


def _unmet(draft: Draft) -> Iterator[Problem]:
    measures = {f"{name}.{called(measure)}" for name, table in draft.tables.items() for measure in table.measures}
    for name, metric in draft.metrics.items():
        if "." in (measure := (metric.measure or "").lower()) and measure not in measures:
            replaced = f"It needs {metric.measure}, whose table this import replaces or leaves out."
            yield Problem(f"metrics.{name}", _needs(draft.gone[measure]) if measure in draft.gone else replaced)
        for needed in sorted(need for need in draft.needs[name] if need not in draft.metrics)[:1]:
            fate = "was left out" if f"metrics.{needed}" in draft.files else "is not defined"
            yield Problem(f"metrics.{name}", f"It needs the metric {needed}, which {fate}.")


def _dangling(draft: Draft, model: Prepared) -> list[Problem]:
    problems = []
    for alias, target in draft.aliases.items():
        start = model.tables.get(target.lower().partition(".")[0])
        if target.lower() in model.metrics or (not start and f"aliases.{alias.lower()}" not in draft.files):
            continue
        try:
            if not (start and model.names.find(start, target, Sensitivity.RESTRICTED)):
                raise Invalid(_needs(target))
        except Invalid as error:
            problems.append(Problem(f"aliases.{alias}", error.detail))
    return problems


def _file(draft: Draft, table: str) -> str:
    return draft.files.get(f"tables.{table.lower()}", EARLIER)


def _drop(draft: Draft, problem: Problem) -> bool:
    """Whether it was still there."""
    section, _, name = problem.member.partition(".")
    reason, file = _reason(draft, problem.message), draft.files.get(problem.member.lower(), EARLIER)
    if section == "tables":
        return _drop_from_table(draft, reason, *name.lower().split(".", 2))
    found = draft.aliases.pop(name, None) if section == "aliases" else draft.metrics.pop(name.lower(), None)
    if found and reason != _needs(name):  # else its measure, of the same name, has given the cause
        draft.leave_out(file, name, reason)
    return bool(found)


def _drop_from_table(draft: Draft, reason: str, name: str, section: str = "", member: str = "") -> bool:
    table, file = draft.tables.get(name), _file(draft, name)
    if table is None:
        return False
    if section in {"", "row_constraints"}:
        del draft.tables[name]
        draft.leave_out(file, table.name, f"Its limits on rows cannot be kept. {reason}" if section else reason)
    elif section == "time":
        _undate(draft, table)
    elif section == "key" and table.key:
        table.key = []
        draft.leave_out(file, f"{table.name} (primary key)", reason)
    else:
        members = getattr(table, section) if member else []
        found = next((one for one in members if called(one) == member), None)
        if found is None:
            return False
        members.remove(found)
        part = f" (join to {found.to})" if section == "joins" else f".{found.name}"
        draft.leave_out(file, table.name + part, reason)
        if section == "dimensions" and member == (table.time or "").lower():
            _undate(draft, table)
    return True


def _undate(draft: Draft, table: written.Table) -> None:
    """Its measures stay, with no time, unless another dimension would silently take the lost one's place."""
    lost, table.time = table.time, None
    if any(dimension.type == "time" for dimension in table.dimensions):
        for measure in [measure for measure in table.measures if not measure.time]:
            reason = f"It is dated by {lost}, which is not among the time dimensions that were imported."
            _drop_from_table(draft, reason, table.name.lower(), "measures", called(measure))


def _reason(draft: Draft, message: str) -> str:
    """The checks say that a name is unknown, but its author knows that it is there."""
    if unknown := _UNKNOWN.search(message):
        steps = re.split(r"\.|__", unknown[1].lower())
        tables = [step for step in steps if f"tables.{step}" in draft.files and step not in draft.tables]
        for name in [".".join(steps[-2:]), *tables, f".{steps[-1]}"]:
            if name in draft.gone:
                return _needs(draft.gone[name])
    return message


def _needs(member: str) -> str:
    return f"It needs {member}, which was left out."
