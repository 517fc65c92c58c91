"""Semantic models: their format, their checks, and the prepared form that the planner reads."""

from apps.metrics.semantic.format import SemanticModel, read_model
from apps.metrics.semantic.prepared import Prepared, Problem, prepare, problems_in

__all__ = ["Prepared", "Problem", "SemanticModel", "prepare", "problems_in", "read_model"]
