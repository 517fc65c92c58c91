"""A cube as a table, with its dimensions, key and joins."""

from typing import Any

from apps.core.errors import Invalid
from apps.metrics.importing.cube import policies
from apps.metrics.importing.cube.project import PRESENTATION, Cube, Member, Project
from apps.metrics.importing.cube.references import Rewriter, source_of
from apps.metrics.importing.drafts import Remark
from apps.metrics.importing.entries import Entry, name_of, snake_case
from apps.metrics.semantic import format as written

_DIMENSION_KEYS = {
    *("sql", "type", "case", "primary_key", "sub_query", "propagate_filters_to_sub_query", "granularities"),
    *("order", "key", "links", "suggest_filter_values"),
}
_CARDINALITIES = {"belongs_to": "many_to_one", "has_many": "one_to_many", "has_one": "one_to_one"}
_NOT_HELD = {
    "hierarchies": "A hierarchy is not imported. Its levels can be grouped by as they are.",
    "pre_aggregations": "A pre-aggregation is not imported. Queries read the tables themselves.",
}


def described(entry: Entry) -> dict[str, Any]:
    return {"name": entry.required("name"), "label": entry.text("title"), "description": entry.text("description")}


def add(project: Project, cube: Cube) -> written.Table:
    draft, entry = project.draft, cube.entry
    source = {"table" if "sql_table" in entry else "sql": source_of(project, cube)}
    table = written.Table.model_validate(described(entry) | source)
    if "access_policy" in entry:
        table.row_constraints = policies.constraints(project, cube)
        note = "Its access policy became row constraints, on Cortex's groups and attributes of the same names."
        draft.notes.append(Remark(cube.file, cube.name, note))
    draft.add_table(table)
    for member in (member for member in cube.members.values() if member.kind != "measures"):
        with draft.attempt(cube.file, member.full_name):
            draft.add_member(table, _dimension(project, member))
            for grain in member.entry.members("granularities"):
                draft.leave_out(
                    cube.file, f"{member.full_name}.{name_of(grain)}", "Cortex has no custom granularities."
                )
    with draft.attempt(cube.file, f"{cube.name} (primary key)"):
        table.key = [_sql(project, member) for member in key_of(cube)]
    for value in entry.members("joins"):
        with draft.attempt(cube.file, f"{cube.name} (join to {name_of(value)})"):
            draft.add_member(table, _join(project, cube, Entry(value)))
    for section, reason in _NOT_HELD.items():
        for value in entry.members(section):
            draft.leave_out(cube.file, f"{cube.name}.{name_of(value)}", reason)
    return table


def key_of(cube: Cube) -> list[Member]:
    return [member for member in cube.members.values() if member.entry.flag("primary_key")]


def check_open(member: Member) -> None:
    if not member.is_open:
        raise Invalid("It is not public, and no open view has it. What is public can still be made from it.")


def _sql(project: Project, member: Member) -> str:
    rewriter = Rewriter(project, member.cube)
    text = rewriter.text(rewriter.definition(member))
    for measure in rewriter.measures:
        if not (member.entry.flag("sub_query") and measure.is_open):
            raise Invalid(f"To take in the measure {measure.full_name}, it needs `sub_query` and that to be public.")
    return text


def _dimension(project: Project, member: Member) -> written.Dimension:
    entry = member.entry
    check_open(member)
    kind = "boolean" if member.kind == "segments" else entry.text("type").lower()
    if kind in {"geo", "switch"}:
        raise Invalid(f"Cortex has no dimensions of the type {kind}.")
    entry.allow_only(PRESENTATION | _DIMENSION_KEYS)
    if entry.flag("propagate_filters_to_sub_query"):
        raise Invalid("A query's filters cannot be passed into a subquery.")
    return written.Dimension.model_validate(described(entry) | {"expr": _sql(project, member), "type": kind or None})


def _join(project: Project, cube: Cube, entry: Entry) -> written.Join:
    entry.allow_only(PRESENTATION | {"sql", "relationship"})
    relationship, rewriter = snake_case(entry.required("relationship")), Rewriter(project, cube, qualifies=True)
    return written.Join.model_validate(
        {
            "to": entry.required("name"),
            "cardinality": _CARDINALITIES.get(relationship, relationship),
            "condition": rewriter.text(rewriter.rewrite(entry.required("sql"))),
        }
    )


def drop_unreachable(project: Project) -> None:
    """A hidden cube is kept only for what is open: people's own SQL may read any table that the model has."""
    draft = project.draft
    open_cubes = {key for key, cube in project.cubes.items() if any(one.is_open for one in cube.members.values())}
    neighbours: dict[str, set[str]] = {key: set() for key in draft.tables}
    for key, table in draft.tables.items():
        for other in {join.to.lower() for join in table.joins} & neighbours.keys():
            neighbours[key].add(other)
            neighbours[other].add(key)
    for key, cube in project.cubes.items():
        is_hidden = cube.members and key not in open_cubes
        if is_hidden and key in draft.tables and not neighbours[key] & open_cubes:
            del draft.tables[key]
            draft.left_out = [one for one in draft.left_out if not one.member.startswith(f"{cube.name}.")]
            draft.leave_out(cube.file, cube.name, "It is not public, and no open view has any of its members.")
