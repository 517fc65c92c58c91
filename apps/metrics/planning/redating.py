"""Lets a running total follow the time dimension that a query has, as Cube's windows do."""

from collections.abc import Sequence
from dataclasses import replace

from apps.core.errors import Invalid
from apps.metrics.planning.resolving import is_clock
from apps.metrics.planning.rows import Condition, Group
from apps.metrics.semantic.members import Field, Leaf


def along_query(leaf: Leaf, groups: Sequence[Group], conditions: Sequence[Condition]) -> Leaf:
    if not (leaf.accumulation and leaf.accumulation.along_query):
        return leaf
    measure = leaf.measure
    grouped, filtered = ([one.fields[measure.table] for one in asked] for asked in (groups, conditions))
    times = _times(grouped, leaf) or _times(filtered, leaf)
    if all(is_clock(field, leaf) for field in times):
        return leaf
    time = times[0]
    uses_own = leaf.offsets or any(field.dimension is None for field in grouped + filtered)
    if len(times) > 1 or uses_own:
        names = " and ".join(dict.fromkeys(field.name for field in [*times, *([Field((), None)] if uses_own else [])]))
        raise Invalid(f"{measure.spec.name} runs along one time dimension, and this query goes by {names}.")
    if any(edge.to_many for edge in time.route):
        raise Invalid(f"{measure.spec.name} cannot run along {time.name}, of which one row has several.")
    return replace(leaf, measure=replace(measure, time=time))


def _times(fields: list[Field], leaf: Leaf) -> list[Field]:
    actual = (leaf.measure.dated(field) for field in fields)
    return list(dict.fromkeys(field for field in actual if field.dimension and field.dimension.type == "time"))
