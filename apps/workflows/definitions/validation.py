"""Finds all that is wrong with a definition at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from apps.core.actor import Actor
from apps.workflows.definitions import reading
from apps.workflows.definitions.problems import Problem, refusal
from apps.workflows.format.definition import Definition


@dataclass(frozen=True)
class Report:
    definition: Definition | None
    """None if some field cannot be read. It may be there and have errors."""
    errors: list[Problem]
    warnings: list[Problem]

    def sound(self) -> Definition:
        """Raises `Invalid`, with every error."""
        if self.errors or self.definition is None:
            raise refusal(self.errors)
        return self.definition


def validate(
    actor: Actor, written: Any, name: str | None = None, *, beside: Mapping[str, Definition] | None = None
) -> Report:
    """`written` is whatever `reading.as_document` takes. `beside` has the workflows that are published with it."""
    definition = reading.read(written, name)
    if isinstance(definition, list):
        return Report(None, definition, [])
    return Report(definition, [], [])
