"""dbt's metrics. The specs differ mostly in how deep they keep the same keys, so those are first brought together."""

from typing import Any

from apps.core.errors import Invalid
from apps.metrics.importing.dbt import tables, templates
from apps.metrics.importing.dbt.project import Found, Project
from apps.metrics.importing.entries import Entry
from apps.metrics.semantic import format as written

_NESTED = ("type_params", "cumulative_type_params", "conversion_type_params", "metric_aggregation_params")


class Reader:
    def __init__(self, project: Project) -> None:
        self._project, self._draft = project, project.draft
        self._measures = {
            measure.name.lower(): f"{table.name}.{measure.name}"
            for table in (*self._draft.earlier.tables, *self._draft.tables.values())
            for measure in table.measures
        }
        self._needs: list[str] = []

    def add(self, found: Found) -> None:
        entry = Entry(found.value)
        self._draft.claim("metrics", entry.required("name"), found.file)
        self._project.check_enabled("metrics", found)
        if "calculation_method" in entry:
            raise Invalid("It is written for the dbt_metrics package, which dbt replaced in version 1.6.")
        for key in _NESTED:
            entry = Entry(entry.values | entry.entry(key).values)
        kind, self._needs = entry.required("type").lower(), []
        builders = {
            "simple": self._simple,
            "ratio": self._ratio,
            "derived": self._derived,
            "cumulative": self._cumulative,
            "conversion": self._conversion,
        }
        if kind not in builders:
            raise Invalid(f"dbt has no type of metric {kind!r}.")
        own = {"type": kind, "filter": [], **self._project.described(entry), **builders[kind](entry)}
        own["filter"] = templates.conditions(entry.get("filter")) + own["filter"]
        self._draft.add_metric(written.Metric.model_validate(own), self._needs)

    def _simple(self, entry: Entry) -> dict[str, Any]:
        if given := entry.entry("measure"):
            own = {"measure": self._measure(given), "filter": templates.conditions(given.get("filter"))}
            return own | _filling(Entry(entry.values | given.values))
        holder = entry.required("semantic_model", "measure") if "agg" in entry else entry.required("measure")
        if not (table := self._draft.tables.get(holder.lower())):
            raise Invalid(f"It needs {holder}, which was left out.")
        measure = tables.measure(self._project, entry)
        self._draft.add_member(table, measure)
        return {"measure": f"{table.name}.{measure.name}", **_filling(entry)}

    def _ratio(self, entry: Entry) -> dict[str, Any]:
        return {key: self._metric_input(entry.entry(key)) for key in ("numerator", "denominator")}

    def _derived(self, entry: Entry) -> dict[str, Any]:
        inputs = [self._metric_input(given) for given in entry.entries("metrics", "input_metrics")]
        return {"expr": templates.plain(entry.required("expr")), "inputs": inputs}

    def _cumulative(self, entry: Entry) -> dict[str, Any]:
        return {
            "input": self._input(entry, "measure", "input_metric", "metric"),
            "window": _span(entry, "window"),
            "grain_to_date": entry.text("grain_to_date").lower() or None,
            "period_agg": entry.text("period_agg").lower() or "first",
            **_filling(entry.entry("measure")),
        }

    def _conversion(self, entry: Entry) -> dict[str, Any]:
        properties = entry.entries("constant_properties")
        return {
            "base": self._input(entry, "base_measure", "base_metric"),
            "converted": self._input(entry, "conversion_measure", "conversion_metric"),
            "entity": entry.required("entity"),
            "calculation": entry.text("calculation").lower() or "conversion_rate",
            "window": _span(entry, "window"),
            "constant_properties": {
                one.required("base_property"): one.required("conversion_property") for one in properties
            },
            "fill_gaps": any(
                entry.entry(key).flag("join_to_timespine") for key in ("base_measure", "conversion_measure")
            ),
        }

    def _input(self, entry: Entry, measure_key: str, *metric_keys: str) -> dict[str, Any]:
        if not (given := entry.entry(measure_key)):
            return self._metric_input(entry.entry(*metric_keys))
        conditions = templates.conditions(given.get("filter"))
        return {
            "name": self._measure(given),
            "filter": conditions,
            "fill_nulls_with": _filling(given)["fill_nulls_with"],
        }

    def _measure(self, given: Entry) -> str:
        """With its table, so that a metric of the same name is not taken for it."""
        name = given.required("name")
        if name.lower() in self._measures:
            return self._measures[name.lower()]
        raise Invalid(f"It needs the measure {name}, which was left out or is not defined.")

    def _metric_input(self, given: Entry) -> dict[str, Any]:
        if not given:
            raise Invalid("It does not name all that it is made from.")
        self._needs.append(given.required("name"))
        return {
            "name": given.required("name"),
            "alias": given.text("alias") or None,
            "filter": templates.conditions(given.get("filter")),
            "offset": _span(given, "offset_window"),
            "offset_to_grain": given.text("offset_to_grain").lower() or None,
        }


def _filling(entry: Entry) -> dict[str, Any]:
    return {"fill_nulls_with": entry.text("fill_nulls_with") or None, "fill_gaps": entry.flag("join_to_timespine")}


def _span(entry: Entry, key: str) -> str | None:
    if isinstance(entry.get(key), dict):
        return f"{entry.entry(key).required('count')} {entry.entry(key).required('granularity')}"
    return entry.text(key) or None
