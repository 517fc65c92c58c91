"""The parts of a prepared model. Each is built once and compared by identity."""

from dataclasses import dataclass, field
from decimal import Decimal

from sqlglot import exp

from apps.core.actor import Sensitivity
from apps.metrics.semantic import format as written
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.periods import Span

DEEPEST = 24
"""How far definitions may be nested."""


def level(name: str) -> Sensitivity:
    return Sensitivity[name.upper()]


@dataclass(eq=False, slots=True)
class Table:
    spec: written.Table
    name: str
    source: exp.Expr
    """The physical table, or a SELECT."""
    physical: tuple[str, ...]
    sensitivity: Sensitivity
    catalogued: dict[str, tuple[str, str]]
    """Each column's own spelling and its database type, by its name in lower case. Empty if they are not known."""
    kinds: dict[str, str | None]
    """What each column holds as far as that is known, also of a SELECT. See `kinds.Kind`."""
    column_sensitivity: dict[str, Sensitivity]
    key: tuple[Formula, ...] = ()
    time: "Dimension | None" = None
    dimensions: "dict[str, Dimension]" = field(default_factory=dict)
    edges: "list[Edge]" = field(default_factory=list)
    rules: "list[Rule]" = field(default_factory=list)
    columns: set[str] = field(default_factory=set)
    """Those that the model mentions, in lower case."""
    converts_zone: bool = False
    """Whether its SELECT reads an instant in the model's zone."""

    def sensitivity_of(self, column: str) -> Sensitivity:
        return max(self.sensitivity, self.column_sensitivity.get(column.lower(), Sensitivity.PUBLIC))


@dataclass(eq=False, slots=True)
class Dimension:
    """An entity is one too, since results can be grouped by it."""

    spec: written.Dimension
    table: Table
    formula: Formula
    type: str | None
    stored: str | None
    """The kind of value that its formula gives."""
    sensitivity: Sensitivity
    entity: str = ""
    """`primary`, `unique` or `foreign`."""


@dataclass(eq=False, slots=True)
class Edge:
    """A join, in one direction."""

    name: str
    source: Table
    target: Table
    to_many: bool
    keys: tuple[tuple[Formula, Formula], ...] = ()
    condition: Formula | None = None
    sides: tuple[bool, ...] = ()
    """For each mention in the condition, whether it is of the target."""
    entity: str = ""


Route = tuple[Edge, ...]


@dataclass(frozen=True, slots=True)
class Column:
    route: Route
    table: Table
    name: str
    quoted: bool


@dataclass(frozen=True, slots=True)
class Field:
    """A dimension as it is reached from some table. With no dimension, it is `metric_time`."""

    route: Route
    dimension: Dimension | None
    grain: str | None = None

    @property
    def sensitivity(self) -> Sensitivity:
        own = self.dimension.sensitivity if self.dimension else Sensitivity.PUBLIC
        return max([own, *(edge.target.sensitivity for edge in self.route)])

    @property
    def name(self) -> str:
        if self.dimension is None:
            return "metric_time"
        return ".".join(
            [*([edge.name for edge in self.route] or [self.dimension.table.name]), self.dimension.spec.name]
        )


@dataclass(frozen=True, slots=True)
class Rollup:
    """A metric's value for each row of a table: by a field that they share, or else by the table's key."""

    metric: "Metric"
    per: str


Binding = Column | Field | Rollup


@dataclass(eq=False, slots=True)
class Rule:
    groups: frozenset[str]
    filters: tuple[Formula, ...]
    field: Formula | None
    attribute: str


@dataclass(eq=False, slots=True)
class Measure:
    spec: written.Measure
    table: Table
    formula: Formula | None
    filters: tuple[Formula, ...]
    time: Field | None
    currency: Formula | None = None
    balance: "Balance | None" = None
    reaches_many: bool = False
    """Whether its expression or filter follows a join to many rows."""
    gives_currency: bool = False
    """Whether it aggregates its amounts' currencies in their place, to check that they are all one."""

    def dated(self, field: Field) -> Field:
        """Without its grain, and with `metric_time` as the dimension that it means here."""
        actual = field if field.dimension or not self.time else self.time
        return Field(actual.route, actual.dimension)


@dataclass(frozen=True, slots=True)
class Balance:
    over: Field
    last: bool
    per: tuple[Field, ...]
    filters_first: bool


@dataclass(frozen=True, slots=True)
class Accumulation:
    window: Span | None
    to_date: str | None
    period_agg: str
    along_query: bool = False


@dataclass(frozen=True, slots=True)
class Regrouping:
    """Of a query's groups, only those by these fields are kept, or else only the others."""

    fields: frozenset[Field]
    keeps: bool


@dataclass(frozen=True, slots=True)
class Conversion:
    """Only rows that follow a row of `base` count, and they are grouped and filtered as that row is."""

    base: "Leaf"
    window: Span | None
    matches: tuple[tuple[Field, Field], ...]


@dataclass(frozen=True, slots=True)
class Leaf:
    """A measure, with all that the metrics above it ask of it."""

    measure: Measure
    filters: tuple[Formula, ...] = ()
    offsets: tuple[Span | str, ...] = ()
    """Spans to go back by and grains to go to the start of, outermost first."""
    accumulation: Accumulation | None = None
    conversion: Conversion | None = None
    regrouping: Regrouping | None = None
    fills_gaps: bool = False
    allowed_groups: frozenset[Field] | None = None
    allowed_filters: frozenset[Field] | None = None
    sensitivity: Sensitivity = Sensitivity.PUBLIC
    """The highest that those metrics declare."""

    @property
    def anchor(self) -> Measure:
        """The measure from whose table a query's fields are reached."""
        return self.conversion.base.measure if self.conversion else self.measure


@dataclass(frozen=True, slots=True)
class Calculation:
    formula: Formula
    operands: "tuple[Node, ...]"


@dataclass(frozen=True, slots=True)
class Filled:
    operand: "Node"
    value: Decimal


Node = Leaf | Calculation | Filled


@dataclass(eq=False, slots=True)
class Metric:
    spec: written.Metric
    node: Node
    leaves: tuple[Leaf, ...]
    currency: str
    unit: str
    definition: str
    """In words."""
    sensitivity: Sensitivity = Sensitivity.PUBLIC

    @property
    def type(self) -> str | None:
        """The lowest or highest of something may be a date or a text."""
        return None if isinstance(self.node, Leaf) and self.node.measure.spec.agg in {"min", "max"} else "number"
