from fnmatch import fnmatchcase
from typing import Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models

from apps.core.actor import MANAGERS, Actor
from apps.core.fields import LinesField
from apps.core.models import NamedRecord
from apps.core.triggers import raises_policy_counter

ALWAYS_SERVED = "call_get"
"""Without it, a client could not await a call that is held."""


class Toolset(NamedRecord):
    """A short list of tools for one job, with an MCP endpoint of its own. It grants nothing."""

    description = models.CharField(max_length=300, blank=True)
    tools = LinesField(help_text="Full names or patterns, one on each line, such as search or desk_*.")

    managed_by = MANAGERS

    class Meta(NamedRecord.Meta):
        triggers = [raises_policy_counter()]

    @property
    def url(self) -> str:
        return f"{settings.CORTEX_BASE_URL}/mcp/{self.name}"

    def serves(self, tool: str) -> bool:
        return tool == ALWAYS_SERVED or any(fnmatchcase(tool, pattern) for pattern in self.tools)

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if not self.tools:
            raise ValidationError({"tools": "Name at least one tool."})
