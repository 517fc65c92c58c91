"""Slowly changing tables, whose rows are each valid for a time. A fact is joined to the row of its own time."""

from dataclasses import dataclass
from typing import Any

from apps.core.errors import Invalid
from apps.metrics.importing.drafts import Draft
from apps.metrics.importing.entries import Entry
from apps.metrics.semantic import format as written


@dataclass(frozen=True, slots=True)
class Window:
    start: str
    end: str
    entities: list[str]
    """Those that it is looked up by. They become dimensions, so that nothing is joined on them alone."""


def window_of(model: Entry) -> Window | None:
    marked = [Entry(value) for value in model.members("dimensions") if _validity(value)]
    if not marked:
        return None
    starts, ends = (
        [one.required("name") for one in marked if Entry(_validity(one.values)).flag(key)]
        for key in ("is_start", "is_end")
    )
    if len(starts) != 1 or len(ends) != 1:
        raise Invalid("Its `validity_params` must mark one start and one end.")
    entities = [one.required("name") for one in model.entries("entities") if one.text("type").lower() != "foreign"]
    return Window(starts[0], ends[0], entities)


def _validity(dimension: Any) -> Any:
    holders = [dimension, dimension.get("type_params")] if isinstance(dimension, dict) else []
    return next(
        (one["validity_params"] for one in holders if isinstance(one, dict) and one.get("validity_params")), None
    )


def join(draft: Draft, windows: dict[str, Window]) -> None:
    """dbt goes by the time of the measure that is asked for, and a join can only go by its own table's."""
    holders: dict[str, list[written.Table]] = {}
    for table in draft.tables.values():
        for entity in table.entities:
            holders.setdefault(entity.name, []).append(table)
    for name, window in windows.items():
        for shared, table in [(key, one) for key in window.entities for one in holders.get(key, ())]:
            with draft.attempt(draft.files[f"tables.{table.name.lower()}"], f"{table.name} (join to {name})"):
                keys = [entity.name for entity in table.entities if entity.type != "foreign"]
                if any(other is not table and other.measures for key in keys for other in holders[key]):
                    raise Invalid(f"Other tables' measures would reach {name} through it, at the wrong time.")
                if not table.time or {measure.time or table.time for measure in table.measures} - {table.time}:
                    raise Invalid(f"To find the valid row of {name}, all its measures must have the same time.")
                time, start, end = (
                    f"{{{table.name}.{table.time}}}",
                    f"{{{name}.{window.start}}}",
                    f"{{{name}.{window.end}}}",
                )
                condition = f"{{{table.name}.{shared}}} = {{{name}.{shared}}}"
                condition += f" AND {time} >= {start} AND ({time} < {end} OR {end} IS NULL)"
                draft.add_member(table, written.Join(to=name, name=shared, condition=condition))
