"""What a definition says of itself: its tests and its measures of success."""

from typing import Literal

from pydantic import Field, JsonValue

from apps.workflows.format.nodes import MOST_STEPS, Name, NodeId, Part, Text


class Expected(Part):
    status: Literal["succeeded", "partial", "failed"] = "succeeded"
    outputs: dict[str, JsonValue] = Field(
        default={}, description="Those that it names. An object may have further keys."
    )
    path: list[NodeId] | None = Field(
        default=None, max_length=MOST_STEPS, description="Every node that runs, in order."
    )
    proposes: list[Name] | None = Field(default=None, max_length=MOST_STEPS, description="The tool of every write.")


class Test(Part):
    """A dry run. It asks nobody: its approvals and checkpoints are answered here, by default with approve."""

    name: Text
    inputs: dict[str, JsonValue] = {}
    payload: JsonValue = Field(None, description="What expressions see as `trigger.payload`.")
    approvals: dict[NodeId, Literal["approve", "reject"]] = {}
    expect: Expected = Expected()


class SuccessMetric(Part):
    name: Text
    measure: Literal["success_rate", "approval_rate", "median_seconds"]
    target: float = Field(ge=0, description="The least rate, from 0 to 1, or the most seconds.")
