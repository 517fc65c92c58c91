"""A dbt semantic model as a table."""

from typing import Any

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.importing.dbt import templates, validity
from apps.metrics.importing.dbt.project import Found, Project
from apps.metrics.importing.entries import Entry, name_of
from apps.metrics.semantic import format as written

_AGGREGATIONS = {"avg": "average", "sum_boolean": "sum"}
_BELOW_A_SECOND = {"nanosecond", "microsecond", "millisecond"}


def add(project: Project, found: Found, windows: dict[str, validity.Window]) -> list[dict[str, Any]]:
    """Gives the metrics that its measures ask for with `create_metric`."""
    draft, model = project.draft, Entry(found.value)
    draft.claim("tables", model.required("name"), found.file)
    project.check_enabled("semantic_models", found)
    window = validity.window_of(model)
    time = model.entry("defaults").text("agg_time_dimension") or None
    table = written.Table(**project.described(model), table=project.table(model), time=time)
    draft.add_table(table)
    if window:
        windows[table.name] = window
    for section, build in (("entities", _entity), ("dimensions", _dimension), ("measures", measure)):
        for value in model.members(section):
            with draft.attempt(found.file, f"{table.name}.{name_of(value)}"):
                is_lookup = window and section == "entities" and name_of(value) in window.entities
                draft.add_member(table, (_dimension if is_lookup else build)(project, Entry(value)))
    with draft.attempt(found.file, f"{table.name} (primary entity)"):
        _name_by_entity(project, found, table, "" if window else model.text("primary_entity"))
    return [
        {key: value.get(key) for key in ("name", "label", "description")} | {"type": "simple", "measure": value["name"]}
        for value in model.members("measures")
        if isinstance(value, dict) and "name" in value and str(value.get("create_metric")).lower() in {"true", "yes"}
    ]


def _name_by_entity(project: Project, found: Found, table: written.Table, entity: str) -> None:
    """A `primary_entity` has no column. It only gives dimensions the prefix that filters know them by."""
    if (
        entity
        and entity != table.name
        and not any(one.name == entity and one.type != "foreign" for one in table.entities)
    ):
        for dimension in table.dimensions:
            alias = written.Described(name=f"{entity}__{dimension.name}").name
            project.draft.claim("aliases", alias, found.file)
            project.draft.aliases[alias] = f"{table.name}.{dimension.name}"


def _expr(project: Project, entry: Entry) -> str:
    expr = templates.plain(entry.required("expr", "name"))
    return exp.to_identifier(expr, quoted=True).sql(project.draft.dialect) if entry.flag("quote") else expr


def _entity(project: Project, entry: Entry) -> written.Entity:
    own = {"type": entry.required("type").lower(), "expr": _expr(project, entry)}
    return written.Entity.model_validate(project.described(entry) | own)


def _dimension(project: Project, entry: Entry) -> written.Dimension:
    own = {"expr": _expr(project, entry)}
    if entry.text("type").lower() == "time":
        grain = (entry.entry("type_params").text("time_granularity") or entry.text("granularity") or "day").lower()
        own |= {"type": "time", "grain": "second" if grain in _BELOW_A_SECOND else grain}
    return written.Dimension.model_validate(project.described(entry) | own)


def measure(project: Project, entry: Entry) -> written.Measure:
    """Also from a simple metric of the newest spec, which has the same keys."""
    agg, expr = entry.required("agg").lower(), _expr(project, entry)
    own: dict[str, Any] = {
        "agg": _AGGREGATIONS.get(agg, agg),
        "expr": f"CASE WHEN {expr} THEN 1 ELSE 0 END" if agg == "sum_boolean" else expr,
        "time": entry.text("agg_time_dimension") or None,
    }
    parameters = entry.entry("agg_params")
    discrete = parameters.flag("use_discrete_percentile") or entry.text("percentile_type").lower() == "discrete"
    if agg == "percentile" or (agg == "median" and discrete):
        share = "0.5" if agg == "median" else parameters.text("percentile") or entry.required("percentile")
        own |= {"agg": "percentile", "percentile": _fraction(share), "discrete": discrete}
    if window := entry.entry("non_additive_dimension"):
        choice = window.text("window_choice", "window_agg").lower() or "min"
        own["balance"] = {
            "over": window.required("name"),
            "take": {"min": "first", "max": "last"}.get(choice, choice),
            "per": window.several("window_groupings", "group_by"),
            "filters_first": True,
        }
    return written.Measure.model_validate(project.described(entry) | own)


def _fraction(text: str) -> float:
    """dbt's guides write the 95th percentile both as 0.95 and as 95."""
    try:
        number = float(text)
    except ValueError:
        raise Invalid(f"Its percentile {text!r} is not a number.") from None
    return number / 100 if number > 1 else number
