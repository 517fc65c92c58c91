from django.db import models

from apps.sources.models.source import Source


class Ailment(models.Model):
    """What was last noted of a source that is or was stale or failing, so that each change is told once."""

    source = models.OneToOneField(Source, models.CASCADE, primary_key=True, related_name="ailment")
    staleness = models.TextField(blank=True, help_text="Empty unless it is stale or expired.")
    is_failing = models.BooleanField()
    turns = models.JSONField(default=list, help_text="The latest changes of its staleness: [time, staleness].")
