"""What is asked, and by whom."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from apps.core.actor import Sensitivity
from apps.metrics.semantic.format import Strict, listed

Operator = Literal["=", "!=", "<", "<=", ">", ">=", "in", "not_in", "between", "contains", "is_null", "is_not_null"]
Text = Annotated[str, Field(min_length=1, max_length=300)]


class Filter(Strict):
    field: Text = Field(description="A dimension, or a metric to filter the result's rows by.")
    op: Operator = "="
    value: Any = Field(
        None,
        description="A list for in, not_in and between. 2024-06-05 is that whole day, and 2024-06 that month.",
    )


def _as_text(order: Any) -> Any:
    if isinstance(order, Mapping) and "field" in order and order.keys() <= {"field", "direction"}:
        return f"{order['field']} {order.get('direction', 'asc')}"
    return order


class Query(Strict):
    metrics: Annotated[list[Text], BeforeValidator(listed)] = Field(min_length=1, max_length=100)
    group_by: Annotated[list[Text], BeforeValidator(listed)] = Field(
        [], max_length=30, description="Dimensions, such as country, customers.country or metric_time__month."
    )
    where: Annotated[list[Filter], BeforeValidator(listed)] = Field([], max_length=100)
    order_by: Annotated[list[Annotated[Text, BeforeValidator(_as_text)]], BeforeValidator(listed)] = Field(
        [], max_length=130, description="Metrics or groups of this query. Write -revenue for the highest first."
    )
    limit: int | None = Field(None, ge=1)


@dataclass(frozen=True, slots=True)
class Caller:
    groups: frozenset[str] = frozenset()
    """Their names."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Each is a value or a list of values."""
    clearance: Sensitivity = Sensitivity.INTERNAL
    metrics: Container[str] | None = None
    """The names of the metrics that they may use, if that is not all of them."""
