"""What a definition says of itself: its tests and its measures of success."""

from typing import Literal

from pydantic import Field, JsonValue

from apps.workflows.format.nodes import Name, NodeId, Part, Text


class Expected(Part):
    status: Literal["succeeded", "partial", "failed"] = "succeeded"
    outputs: dict[str, JsonValue] = {}
    path: list[NodeId] | None = None
    proposes: list[Name] | None = None


class Test(Part):
    """A dry run. It asks nobody: its approvals and checkpoints are answered here, by default with approve."""

    name: Text
    inputs: dict[str, JsonValue] = {}
    approvals: dict[NodeId, Literal["approve", "reject"]] = {}
    expect: Expected = Expected()


class SuccessMetric(Part):
    name: Text
    measure: Literal["success_rate", "approval_rate", "median_seconds"]
    target: float = Field(ge=0)
