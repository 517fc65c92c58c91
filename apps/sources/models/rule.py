from django.contrib.postgres.fields import ArrayField
from django.db import models

from apps.connectors.models import Connector
from apps.core.actor import MANAGERS
from apps.core.models import NamedRecord
from apps.sources.models.terms import Terms


class SourceRule(NamedRecord, Terms):
    """Terms for every source of a connector whose path matches."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="source_rules")
    pattern = models.CharField(max_length=500)

    managed_by = MANAGERS


class Ruling(Terms):
    """What several rules say together. The sources that match just those rules share one."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+")
    rule_ids = ArrayField(models.UUIDField())
