"""A cube's measures. Each that is open becomes the metric `cube.measure`."""

from typing import Any

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.importing.cube.project import PRESENTATION, Cube, Member, Project
from apps.metrics.importing.cube.references import Rewriter, braced
from apps.metrics.importing.cube.tables import check_open, described
from apps.metrics.importing.entries import Entry, snake_case
from apps.metrics.semantic import format as written

_KEYS = {"sql", "type", "filters", "rolling_window", "time_shift", "multi_stage", "drill_members", "cumulative"}
_AGGREGATIONS = {
    **{same: same for same in ("count", "count_distinct", "sum", "min", "max")},
    "avg": "average",
    "count_distinct_approx": "count_distinct",
    "running_total": "sum",
}
_CALCULATED = {"number", "number_agg", "string", "time", "boolean"}
_REGROUPING = {"group_by": "only_by", "reduce_by": "not_by"}


def add(project: Project, cube: Cube, table: written.Table) -> None:
    for member in (member for member in cube.members.values() if member.kind == "measures"):
        if member.is_open:
            project.draft.files[f"metrics.{member.full_name}".lower()] = cube.file
        with project.draft.attempt(cube.file, member.full_name):
            _Measure(project, member, table).add()


class _Measure:
    def __init__(self, project: Project, member: Member, table: written.Table) -> None:
        self._project, self._member, self._table = project, member, table
        self._entry, self._rewriter = member.entry, Rewriter(project, member.cube)

    def add(self) -> None:
        entry, kind = self._entry, snake_case(self._entry.required("type"))
        if kind == "rank" or "add_group_by" in entry or "grain" in entry:
            raise Invalid("It is ranked, or totalled over finer groups than the query's, which Cortex cannot do.")
        entry.allow_only(PRESENTATION | _KEYS | set(_REGROUPING))
        if kind not in {*_AGGREGATIONS, *_CALCULATED}:
            raise Invalid(f"Cortex has no measures of the type {kind}.")
        tree = self._rewriter.rewrite(entry.required("sql")) if kind != "count" or entry.text("sql") else None
        if self._member in self._rewriter.measures:
            raise Invalid("It is defined in terms of itself.")
        is_running = kind == "running_total" or "rolling_window" in entry
        if is_running or "time_shift" in entry:
            check_open(self._member)  # as a bare measure, it would be taken without its window
        if any(key in entry for key in _REGROUPING):
            own = self._regrouped(kind, tree)
        elif tree and self._rewriter.measures:
            # At a later stage each group has one row, and its sum is its value.
            is_same = kind in _CALCULATED or (entry.flag("multi_stage") and kind in {"sum", "min", "max", "avg"})
            if not is_same or is_running or "filters" in entry:
                raise Invalid("It aggregates, filters or accumulates other measures, which Cortex cannot do.")
            own = self._derived(tree)
        elif "time_shift" in entry:
            raise Invalid("Its `time_shift` needs SQL that is made from other measures.")
        else:
            self._aggregate(self._member.name, _AGGREGATIONS.get(kind, "custom"), tree)
            own = self._running(kind) if is_running else {"measure": self._member.full_name}
        check_open(self._member)
        metric = written.Metric.model_validate(described(entry) | {"name": self._member.full_name} | own)
        self._project.draft.add_metric(metric, [one.full_name for one in self._rewriter.measures if one.is_open])

    def _aggregate(self, name: str, agg: str, tree: exp.Expr | None) -> None:
        rewriter = Rewriter(self._project, self._member.cube, qualifies=True)
        filters = [rewriter.text(rewriter.rewrite(one.required("sql"))) for one in self._entry.entries("filters")]
        if rewriter.measures:
            raise Invalid("Its filter is on another measure, which Cortex cannot do.")
        own = {"name": name, "agg": agg, "expr": tree and rewriter.text(tree), "filter": filters}
        self._project.draft.add_member(self._table, written.Measure.model_validate(own))

    def _derived(self, tree: exp.Expr) -> dict[str, Any]:
        """Aggregates that stand beside the measures become measures too."""
        tree, names = exp.Paren(this=tree), [one.full_name for one in self._rewriter.measures]
        for count, aggregate in enumerate(_aggregates(tree), 1):
            self._aggregate(name := f"{self._member.name}_part_{count}", "custom", aggregate)
            names.append(f"{self._table.name}.{name}")
            aggregate.replace(braced(names[-1]))
        mentioned = {one.name.strip("{}") for one in tree.find_all(exp.Var) if one.name.startswith("{")}
        if tree.find(exp.Column) or mentioned - set(names):
            raise Invalid("It mixes measures with values of single rows.")
        offset = self._shift()
        inputs = [{"name": name, "offset": offset} for name in dict.fromkeys(names) if offset]
        return {"expr": self._rewriter.text(tree.this), "inputs": inputs}

    def _regrouped(self, kind: str, tree: exp.Expr | None) -> dict[str, Any]:
        """Cube adds up the groups' values, which is the measure's own total only if it is a sum or a count."""
        entry, measures = self._entry, list(self._rewriter.measures)
        keys = [key for key in (*_REGROUPING, "filters", "rolling_window", "time_shift") if key in entry]
        inner = measures[0].entry if tree and isinstance(tree.unnest(), exp.Var) and len(measures) == 1 else None
        adds_up = inner and inner.text("type") in {"sum", "count"} and "rolling_window" not in inner
        adds_up = adds_up and not measures[0].entry.flag("multi_stage")
        if not (adds_up and kind == "sum" and entry.flag("multi_stage") and len(keys) == 1):
            raise Invalid(
                "It is totalled over other groups than the query's, and is not a plain sum of a sum or count."
            )
        names = [str(name).strip("{} ").removeprefix("CUBE.") for name in entry.several(keys[0])]
        fields = [name if "." in name else f"{self._table.name}.{name}" for name in names]
        total = {"name": measures[0].full_name, "alias": "total", _REGROUPING[keys[0]]: fields}
        return {"expr": "total", "inputs": [total]}

    def _shift(self) -> str | None:
        if not (shifts := self._entry.entries("time_shift")):
            return None
        shift = shifts[0]
        shift.allow_only({"time_dimension", "interval", "type", "name"})
        if len(shifts) > 1 or any(one.cube is not self._member.cube for one in self._rewriter.measures):
            raise Invalid("It shifts more than one time dimension, or the measures of another cube.")
        sign = {"prior": "", "next": "-"}.get(shift.required("type").lower())
        if sign is None:
            raise Invalid("The `type` of its shift is neither prior nor next.")
        *cube, name = shift.text("time_dimension").strip("{} ").split(".")
        if cube and cube[-1].lower() not in {"cube", *self._member.cube.lineage}:
            raise Invalid("It shifts the time dimension of another cube.")
        self._date_by(name)
        return (sign + shift.required("interval")).removeprefix("--")

    def _running(self, kind: str) -> dict[str, Any]:
        window = Entry({"trailing": "unbounded"}) if kind == "running_total" else self._entry.entry("rolling_window")
        window.allow_only({"trailing", "offset", "type", "granularity"})
        own: dict[str, Any] = {"type": "cumulative", "input": self._member.full_name, "along": "query_time"}
        if window.text("type").endswith("to_date"):
            own["grain_to_date"] = window.text("granularity") or window.text("type").removesuffix("_to_date")
        elif window.required("trailing") != "unbounded":
            own["window"] = window.text("trailing")
        if window.text("offset") not in {"", "start", "end"}:
            raise Invalid("The `offset` of its window is neither start nor end.")
        if window.text("offset") == "start":
            own["period_agg"] = "opening"
        self._date_by("")
        return own

    def _times(self) -> list[str]:
        return [dimension.name for dimension in self._table.dimensions if dimension.type == "time"]

    def _date_by(self, name: str) -> None:
        """A table has one time dimension that dates its rows, for shifts and for `metric_time`."""
        table, times = self._table, self._times()
        if not times:
            raise Invalid("Its cube has no public time dimension of its own to go by.")
        table.time = table.time or name or times[0]
        if name and name.lower() != table.time.lower():
            raise Invalid(f"It goes by {name}, but the cube's other windows and shifts go by {table.time}.")


def _aggregates(tree: exp.Expr) -> list[exp.Expr]:
    def is_aggregate(node: exp.Expr) -> bool:
        return isinstance(node, exp.AggFunc | exp.WithinGroup | exp.Filter)

    if tree.find(exp.Window):
        raise Invalid("It has a window function, which Cortex cannot apply to measures.")
    return [node for node in tree.walk(prune=is_aggregate) if is_aggregate(node)]
