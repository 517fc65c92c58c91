"""A semantic model as people write it. See docs/semantic-model.md."""

import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from apps.core.errors import Invalid
from apps.metrics.semantic.periods import Span

DialectName = Literal["postgres", "duckdb", "mysql", "tsql", "snowflake", "bigquery"]
Level = Literal["public", "internal", "confidential", "restricted"]
Grain = Literal["second", "minute", "hour", "day", "week", "month", "quarter", "year", "fiscal_quarter", "fiscal_year"]
ValueType = Literal["string", "number", "boolean", "time"]
Storage = Literal["date", "naive", "zoned"]
Aggregation = Literal["sum", "average", "count", "count_distinct", "min", "max", "median", "percentile", "custom"]
MetricType = Literal["simple", "ratio", "derived", "cumulative", "conversion", "custom"]


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _as_sql(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _name(text: str) -> str:
    if not re.fullmatch(r"\w{1,120}", text):
        raise ValueError("A name has only letters, digits and underscores.")
    return text


def _dotted_name(text: str) -> str:
    return ".".join(map(_name, text.split(".", 1)))


def _zone(text: str) -> str:
    try:
        return ZoneInfo(text).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{text!r} is not a time zone such as Europe/Berlin.") from None


def _span(text: str) -> str:
    return str(Span.read(text))


Name = Annotated[str, AfterValidator(_name)]
DottedName = Annotated[str, AfterValidator(_dotted_name)]
Sql = Annotated[str, BeforeValidator(_as_sql), Field(min_length=1, max_length=50_000)]
Texts = Annotated[list[str], BeforeValidator(listed)]
Conditions = Annotated[list[Sql], BeforeValidator(listed)]
Zone = Annotated[str, AfterValidator(_zone)]
Duration = Annotated[str, AfterValidator(_span)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Described(Strict):
    name: Name
    label: str = ""
    description: str = ""


class Entity(Described):
    """A key. Tables that share an entity's name are joined on it, toward the one where it is not foreign."""

    type: Literal["primary", "unique", "foreign"] = "foreign"
    expr: Sql | None = None


class Dimension(Described):
    expr: Sql | None = None
    type: ValueType | None = None
    """Left out, it is the column's type if that is known."""
    grain: Grain | None = None
    """The finest that means anything."""
    stored: Storage | None = None
    time_zone: Zone | None = None
    """The zone of a naive column, if it is not the model's."""
    sensitivity: Level = "public"


class Balance(Strict):
    """Makes a measure semi-additive: only the rows at the last or first time of each period count."""

    over: str | None = None
    take: Literal["first", "last"] = "last"
    per: Texts = []
    filters_first: bool = False
    """As in dbt, the last of the rows that pass the filters is taken, though a later one may not pass."""


class Measure(Described):
    agg: Aggregation
    expr: Sql | None = None
    """Left out, it is the column of the measure's name, or every row for a count."""
    filter: Conditions = []
    """Other rows add nothing, but their groups stay."""
    percentile: float | None = Field(default=None, ge=0, le=1)
    discrete: bool = False
    time: str | None = None
    balance: Balance | None = None
    unit: str = ""
    currency: str = ""
    currency_column: Sql | None = None
    sensitivity: Level = "public"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.agg == "percentile") != (self.percentile is not None):
            raise ValueError("`agg: percentile` and `percentile`, from 0 to 1, go together.")
        if self.currency and self.currency_column:
            raise ValueError("Give `currency` or `currency_column`, not both.")
        return self


class Join(Strict):
    to: Name
    name: Name | None = None
    """Its role, such as `origin`, where a table is joined in more than one way."""
    cardinality: Literal["many_to_one", "one_to_one", "one_to_many", "many_to_many"] = "many_to_one"
    keys: dict[Sql, Sql] = {}
    """This table's columns, each with the other table's."""
    condition: Sql | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.keys) == bool(self.condition):
            raise ValueError("Give either `keys` or a `condition`.")
        return self


class RowConstraint(Strict):
    """Rows that some callers may see. With neither `filter` nor `field`, that is all of them."""

    groups: Texts = []
    """Left out, it is for every caller."""
    filter: Conditions = []
    field: str | None = None
    attribute: str | None = None
    """The caller's attribute that `field` must equal or be among. `groups` stands for the caller's groups."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.field) != bool(self.attribute):
            raise ValueError("`field` and `attribute` go together.")
        return self


class Table(Described):
    table: str | None = None
    """The physical table, by default of the same name."""
    sql: Sql | None = None
    key: Conditions = []
    """What tells its rows apart, by default its primary entity."""
    time: str | None = None
    """The dimension that `metric_time` means, by default its only time dimension."""
    sensitivity: Level = "public"
    column_sensitivity: dict[str, Level] = {}
    entities: list[Annotated[Entity, BeforeValidator(_named)]] = []
    dimensions: list[Annotated[Dimension, BeforeValidator(_named)]] = []
    measures: list[Measure] = []
    joins: list[Join] = []
    row_constraints: list[RowConstraint] = []

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.table and self.sql:
            raise ValueError("Give `table` or `sql`, not both.")
        return self


class InputSpec(Strict):
    """A metric, or else a measure, that another metric is made from."""

    name: str
    alias: Name | None = None
    filter: Conditions = []
    offset: Duration | None = None
    offset_to_grain: Grain | None = None
    fill_nulls_with: int | float | None = None
    only_by: list[str] | None = None
    """It is totalled over all of a query's groups but these."""
    not_by: Texts = []
    """It is totalled over these groups."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.only_by is not None and self.not_by:
            raise ValueError("Give `only_by` or `not_by`, not both.")
        return self


Input = Annotated[InputSpec, BeforeValidator(_named)]

_NEEDS: dict[MetricType, set[str]] = {
    "simple": {"measure"},
    "ratio": {"numerator", "denominator"},
    "derived": {"expr"},
    "cumulative": {"input"},
    "conversion": {"base", "converted", "entity"},
    "custom": {"table", "expr"},
}
_MAY_HAVE: dict[MetricType, set[str]] = {
    "derived": {"inputs"},
    "cumulative": {"window", "grain_to_date"},
    "conversion": {"window", "constant_properties"},
}
_PARTICULAR = set().union(*_NEEDS.values(), *_MAY_HAVE.values())


class Metric(Described):
    name: DottedName
    type: MetricType = "simple"
    """Left out, it follows from the other keys."""
    owners: Texts = []
    filter: Conditions = []
    measure: str | None = None
    numerator: Input | None = None
    denominator: Input | None = None
    expr: Sql | None = None
    inputs: list[Input] = []
    table: str | None = None
    input: Input | None = None
    window: Duration | None = None
    grain_to_date: Grain | None = None
    period_agg: Literal["first", "last", "average", "opening"] = "last"
    """Which day's running value stands for a week, month or year. `opening` is the value before its first day."""
    along: Literal["metric_time", "query_time"] = "metric_time"
    """With `query_time`, it runs along whichever time dimension a query has."""
    base: Input | None = None
    converted: Input | None = None
    entity: str | None = None
    calculation: Literal["conversion_rate", "conversions"] = "conversion_rate"
    constant_properties: dict[str, str] = {}
    """Fields of the base event, each with the field of the conversion that must equal it."""
    fill_nulls_with: int | float | None = None
    fill_gaps: bool = False
    unit: str = ""
    currency: str = ""
    sensitivity: Level = "public"
    allowed_dimensions: list[str] | None = None
    allowed_filters: list[str] | None = None
    """Left out, they are the allowed dimensions."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        given = {key for key in _PARTICULAR if getattr(self, key)}
        if "type" not in self.model_fields_set:
            self.type = max(_NEEDS, key=lambda kind: len(_NEEDS[kind] & given))
        if missing := _NEEDS[self.type] - given:
            raise ValueError(f"A {self.type} metric needs {' and '.join(sorted(missing))}.")
        if extra := given - _NEEDS[self.type] - _MAY_HAVE.get(self.type, set()):
            raise ValueError(f"A {self.type} metric has no {' or '.join(sorted(extra))}.")
        if self.window and self.grain_to_date:
            raise ValueError("Give `window` or `grain_to_date`, not both.")
        if self.period_agg == "opening" and self.grain_to_date:
            raise ValueError("`period_agg: opening` goes with a `window`, or with all time.")
        return self


class SemanticModel(Strict):
    name: str = ""
    description: str = ""
    owners: Texts = []
    dialect: DialectName | None = None
    """What its SQL is written in, by default the connection's."""
    time_zone: Zone = "UTC"
    fiscal_year_start: int = Field(1, ge=1, le=12)
    functions: list[DottedName] = []
    """The warehouse's own functions that its SQL may call."""
    tables: list[Table] = Field([], max_length=2_000)
    metrics: list[Metric] = Field([], max_length=20_000)
    aliases: dict[DottedName, str] = {}
    """Further names for metrics and fields, such as the members of a Cube view."""


def read_model(document: Any) -> SemanticModel:
    """From parsed YAML or JSON. Raises `Invalid`, whose errors name each member at fault."""
    try:
        return SemanticModel.model_validate(document)
    except ValidationError as error:
        found: dict[str, list[str]] = {}
        for fault in error.errors():
            message = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
            found.setdefault(_member_at(document, fault["loc"]), []).append(message)
        raise Invalid.from_fields(found) from None


def _member_at(document: Any, location: tuple[int | str, ...]) -> str:
    path = []
    for step in location:
        try:
            document = document[step]
        except (LookupError, TypeError):
            document = None
        name = document.get("name") if isinstance(step, int) and isinstance(document, dict) else None
        path.append(str(name or step))
    return ".".join(path)
