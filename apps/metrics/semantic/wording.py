"""A metric's definition in words."""

from apps.metrics.semantic import format as written
from apps.metrics.semantic.members import Measure

_AGGREGATIONS = {
    "sum": "the sum of",
    "average": "the average of",
    "count": "the number of values of",
    "count_distinct": "the number of distinct values of",
    "min": "the lowest",
    "max": "the highest",
    "median": "the median of",
}


def definition(spec: written.Metric, measure: Measure) -> str:
    """`measure` is the first that the metric is made from."""
    window = f"within {spec.window}" if spec.window else "at any later time"
    match spec.type:
        case "simple" | "custom":
            words = _measure(measure)
        case "ratio":
            words = f"the ratio of {_input(spec.numerator)} to {_input(spec.denominator)}"
        case "derived":
            terms = [f"{given.alias or given.name} is {_input(given)}" for given in spec.inputs]
            terms = [term for term, given in zip(terms, spec.inputs, strict=True) if given.model_fields_set != {"name"}]
            words = f"the result of {' '.join((spec.expr or '').split())}{_where(terms)}"
        case "cumulative":
            to_date = f"the {spec.grain_to_date} to date".replace("_", " ") if spec.grain_to_date else "all time"
            day = "averaged over the days" if spec.period_agg == "average" else f"on the {spec.period_agg} day"
            over = f"the last {spec.window}" if spec.window else to_date
            day = "before the first day" if spec.period_agg == "opening" else day
            words = f"the running value of {_input(spec.input)} over {over}, {day} of each period"
            words += " of the query's time dimension" if spec.along == "query_time" else ""
        case "conversion":
            words = f"the {_input(spec.converted)} that follow {_input(spec.base)}"
            words += f" for the same {' and '.join([spec.entity or '', *spec.constant_properties])} {window}"
            words += f", divided by {_input(spec.base)}" if spec.calculation == "conversion_rate" else ""
    filled = "" if spec.fill_nulls_with is None else f", or {spec.fill_nulls_with} if there is none"
    return f"T{words[1:]}{_where(spec.filter)}{filled}."


def _measure(measure: Measure) -> str:
    spec = measure.spec
    if measure.formula is None:
        words = "the number of rows"
    elif spec.percentile is not None:
        words = f"the percentile {spec.percentile * 100:g} of {measure.formula.text}"
    else:
        words = f"{_AGGREGATIONS.get(spec.agg, 'the result of')} {measure.formula.text}"
    words += f" in {measure.table.name}{_where(spec.filter)}"
    if spec.balance:
        each = f" for each {' and '.join(spec.balance.per)}" if spec.balance.per else ""
        words += f", at the {spec.balance.take} time in each period{each}"
        words += " among the rows that pass the filters" if spec.balance.filters_first else ""
    return words


def _input(spec: written.InputSpec | None) -> str:
    assert spec
    offset = f" {spec.offset} earlier" if spec.offset else ""
    start = f" at the start of the {spec.offset_to_grain}" if spec.offset_to_grain else ""
    across = f" across every {' and '.join(spec.not_by)}" if spec.not_by else ""
    if spec.only_by is not None:
        across = " across all groups" + (f" but {' and '.join(spec.only_by)}" if spec.only_by else "")
    return f"{spec.name}{offset}{start}{across}" + (f" ({_where(spec.filter)[2:]})" if spec.filter else "")


def _where(conditions: list[str]) -> str:
    words = " and ".join(" ".join(condition.split()) for condition in conditions)
    return f", where {words.replace('{', '').replace('}', '')}" if conditions else ""
