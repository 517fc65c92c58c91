from typing import Any, Self

from django.contrib.postgres.fields import ArrayField
from django.db import models

from apps.connectors.models import Connector
from apps.core.actor import MANAGERS, Actor
from apps.core.models import NamedRecord
from apps.sources import patterns
from apps.sources.models.terms import Terms


class SourceRule(NamedRecord, Terms):
    """Terms for every source of a connector whose path matches."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="source_rules")
    pattern = models.CharField(
        max_length=500,
        validators=[patterns.validate],
        help_text="Such as finance/** (under that top folder), hr/ (any folder of that name) or *.pdf. In any case.",
    )
    priority = models.SmallIntegerField(
        default=0, help_text="Where rules set the same thing, the higher priority wins, and then the longer pattern."
    )

    managed_by = MANAGERS
    fixed_fields = {"connector"}

    def prepare(self, actor: Actor, before: Self | None) -> None:
        self.check_readers()

    # Sources follow within the write itself, so that they do by whichever path a rule is saved.
    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        self._reapply()

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        deleted = super().delete(*args, **kwargs)
        self._reapply()
        return deleted

    def _reapply(self) -> None:
        from apps.sources import reruling  # it imports the models

        reruling.reapply(self.connector)


class Ruling(Terms):
    """What several rules say together. The sources that match just those rules share one."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+")
    rule_ids = ArrayField(models.UUIDField())
    settled_by = models.JSONField(default=dict, help_text="By term: the name of the rule that it comes from.")
