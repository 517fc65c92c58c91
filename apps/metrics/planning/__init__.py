"""Writes the SQL for a question about metrics. It reads no database and calls no language model."""

from apps.metrics.planning.approving import OwnSql, Validator
from apps.metrics.planning.planner import plan
from apps.metrics.planning.plans import Choice, Guard, Output, Period, Plan
from apps.metrics.planning.queries import Caller, Filter, Query
from apps.metrics.planning.resolving import dimensions_for, metrics_for

__all__ = [
    "Caller",
    "Choice",
    "Filter",
    "Guard",
    "Output",
    "OwnSql",
    "Period",
    "Plan",
    "Query",
    "Validator",
    "dimensions_for",
    "metrics_for",
    "plan",
]
