"""What is wrong with a definition, and where."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from apps.core.errors import Invalid

MOST_PROBLEMS = 100
"""Of errors, and of warnings."""
MOST_TOLD = 20
"""In a refusal's own sentence."""


@dataclass(frozen=True)
class Problem:
    node: str | None
    """Its id, or its place such as `#3` if it has none. None for a field of the workflow itself."""
    field: str
    """As it is written, such as `args.order`. Empty for the node or the workflow as a whole."""
    message: str
    is_warning: bool = False
    """A warning does not stand in the way of publishing."""

    def __str__(self) -> str:
        place = ", ".join(part for part in (self.node and f"node {self.node}", self.field) if part)
        return f"{place}: {self.message}" if place else self.message

    def as_json(self) -> dict[str, str | None]:
        return {name: value for name, value in asdict(self).items() if name != "is_warning"}


def refusal(errors: Sequence[Problem]) -> Invalid:
    more = [f"There are {len(errors) - MOST_TOLD} more."] if len(errors) > MOST_TOLD else []
    return Invalid(" ".join([*map(str, errors[:MOST_TOLD]), *more]), errors=[error.as_json() for error in errors])
